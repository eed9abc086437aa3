"""The Chinese wording that is no single finding's (model-written). `vocabulary` explains the tags.

Text is in lower case and simplified characters, without spaces. At each position, the first term that fits wins.
"""

from .language_terms import LanguageTerms

WORDS = {
    "DEGREE": "(?:见|可见|呈|稍|略|较前?|明显|显著|轻[度微]|中度|重度|普遍性?|局部|局限性?|弥漫性?"
    "|不规则|广泛|仍|有|:){0,4}",
    "HEART": "心(?:影|脏|界)(?:大小|形态|外形|轮廓|影){0,3}",
    "SIDED": "(?:[左右双两]侧?)?",
    "MARKINGS": "(?:[左右双两]侧?)?肺?野?(?:血管)?纹理",
    "PLEURA": "[胸肋][膜模]",
    "NONE": "(?:未见|无)有?(?:明显|明确|显著)?",
    "EXCLUDED": "(?:不能?|未能?|难以?|无法|尚难)(?:完全)?(?:除外|排除)",
}
CHEST = "肺|胸|膈|肋膜|裂孔|[上中下]叶"

IDIOMS = (
    # Wording that only looks like a cue or a finding
    ("still", "(?:<NONE>|未|没有)(?:完全|明显)?(?:变化|进展|好转|吸收|消[失退散]|减[少轻小]|缩小|改善|加重|复张)"),
    ("still", "<NONE>改变|(?:部分|大部分?|有所|较前|基本|几乎|略有?|稍有?|明显)(?:完全)?(?:吸收|消[失退散]|复张)"),
    ("still", "(?:吸收|变化|改变|好转)(?:不明显|不大|不全)|吸收(?:好转|减少|期|中)|较前<NONE>增[大多加]|前片未见"),
    ("skip", "(?:异常)?(?:强化|钙化|伪|乳头|重叠)影|[胸平线摄前旧本阅光位]片|分界不清|[气液]{2}平面?|无纹理|无肺纹理"),
    (
        "skip",
        "(?:软组织|皮下|胸壁|下肢)水肿|非结核|无(?:创|名|痛|症状|特[异殊])|[未无](?:行|使用)?(?:增强|对比剂|造影剂)",
    ),
    ("skip", "(?:纵隔|心缘|心影|脊柱|主动脉弓?|气管|[斜叶间]+裂)[旁后]|支气管(?:周围|边缘|血管束)"),
    ("skip", "(?:邻?近|紧[贴邻]|侵[犯及]|累及|牵拉|压迫|包绕)(?:邻近)?<SIDED>(?:肺门|纵隔|胸膜|胸壁|肋骨|主动脉|膈)"),
    ("abnormal", "[左右]移"),
    # Several things at once
    ("maybe cardiomegaly", "<HEART>(?:可能|可疑|似)<DEGREE>增大"),
    ("maybe increased_markings", "<MARKINGS>(?:可能|可疑|似)<DEGREE>增[强多粗重]"),
    ("clear", "肺野?:?(?:清晰|清亮)|肺(?:野|实质|部)?内?:?<NONE>异常$"),
    ("linear_opacity subpleural lung", "<PLEURA>下线"),
    ("subpleural lung", "<PLEURA>下"),
    ("linear_opacity opacity patchy", "条片|片索"),
    ("ground_glass nodule", "[pm]?ggn"),
    ("effusion pneumothorax lung", "[液血脓水]气胸|气液胸|胸腔积[液气][、及]?积[液气]"),
    ("effusion pericardium lung", "(?:胸腔[、及和与]心包腔?|心包腔?[、及和与]<SIDED>胸腔)内?[见少中大量]{0,3}积液"),
    ("effusion lung", "胸腔?[、及和与]?[腹盆]{1,2}腔内?[见少中大量]{0,3}积液|胸腹水"),
    ("gas", "气体密度影?|透[光亮][区影]"),
    ("left_lung right_lung", "[双两](?=[上中下侧]*[肺叶](?![门动纹]|野?纹)|侧(?!肺[门动纹]))"),
    ("opacity patchy", "片"),
)

OTHER_WORDS = (
    # Cues
    ("maybe_after", "<EXCLUDED>$|可能性?[较很]?大?$|待[排查除定][除外]?|可疑$"),
    ("maybe", "<EXCLUDED>|可疑|疑似|疑为|疑有|怀疑|疑|似可?见|似有|可能|警惕|(?:以|需|请|建议.{0,8}?)(?:除外|排除)"),
    ("aside_after", "(?:未|无法|不能)(?:予|作)?评[估价]|_{2,}|病?史$"),
    ("normal", "不大|不宽|<NONE>(?:增[大宽多强粗厚]|扩大|肿大$|异常$)|未增大"),
    (
        "no_after",
        "已经?(?:完全|全部)?(?:吸收|消[失退散]|拔[除出]|复张|排除|除外)(?!的)|(?:完全|全部)吸收|消失$|吸收$|拔除$",
    ),
    (
        "no_after",
        "(?:未再?|不)(?:见|显示|[发出]现|复发)(?:明显|明确|确切)?(?:显示|征象)?$|阴性|不明显$|无$|(?:可以?|基本)(?:排除|除外)$",
    ),
    ("gone", "拔[除出]"),
    (
        "no",
        "未再?(?:见|发现|显示|提示|及|探及|检出|出现|合并|伴|示)|没有|不伴|不见|无(?!法)|否认|不(?:考虑|支持|符合)|排除",
    ),
    ("abnormal", "不对称|不连续|不通畅"),
    ("normal", "正常|如常|清晰|清楚|通畅|对称|居中|完整|光滑|光整|锐利"),
    # What parts a clause
    ("stop", "但是?|然而|诊断|印象|仅|另|而|[其余]余"),
    ("answer", ":"),
    ("suggest", "考虑|提示|符合"),
    ("or", "或"),
    ("with", "合并|并|伴|术?后(?=[见仍残出有左右双两])"),
    ("and", "、|以及|及|和|与"),
    ("inside", "其内|其见"),
    ("shows", "可?见|显?示"),
    ("still", "仍|残[留余存]|新[发增见]|出现|遗留"),
    ("detail", "[少中大微]量|少许"),
    # Other organs, and what may be wrong with an organ
    ("elsewhere", "食[管道]|腹|盆|肝|脾|肾|胆|胰|胃|肠|甲状腺|脑|关节|子宫|卵巢|附件|前列腺|心肌|鼻|尿|切口|上呼吸道"),
    ("abnormal", "增[大宽厚]|移位|偏移|[变狭]窄|截断|扩张|迂曲|抬高|变钝|缺损|钙化|畸形"),
    ("lung", "肺"),
)

CHINESE = LanguageTerms(WORDS, CHEST, IDIOMS, OTHER_WORDS)

# For jieba, whose stock dictionary cuts these wrongly or not at all.
MEDICAL_WORDS_ZH = tuple(
    """
    磨玻璃影 磨玻璃 毛玻璃影 毛玻璃 实变影 实变 结节影 肿块影 空洞影 条索影 条片影 网格影 网状影 斑片影 斑片状 片状
    小片影 淡片影 致密影 密度影 低密度影 高密度影 密度增高影 浸润影 钙化影 支气管气像 支气管充气征 铺路石征 树芽征
    双肺 两肺 左肺 右肺 肺野 肺内 肺尖 肺门 上叶 中叶 下叶 舌段 背段 基底段 叶段 胸膜下 胸膜 胸腔 胸廓 纵隔 心影
    心包 肋膈角 膈面 淋巴结 支气管 纹理 双侧 左侧 右侧 肺不张 肺水肿 肺气肿 肺纤维化 肺结核 肺炎 肺大疱 气胸 积液
    增厚 增强 增多 增大 膈疝 未见 可见 可疑 多发 为著 边缘 边界 模糊 不清 欠清 清晰 通畅 居中 局限性 类圆形 透过度
    """.split()  # noqa: SIM905
)
