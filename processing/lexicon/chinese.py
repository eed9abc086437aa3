"""The Chinese terms of the findings lexicon (model-written). `clause` explains the tags.

Text is NFKC-normalised and in lower case. At each position, the first term that fits wins.
"""

_DEGREE = "(?:见|可见|呈|稍|略|较|明显|轻度|中度|重度|普遍|局限性?|弥漫性?|不规则|广泛)*"
_HEART = "心(?:影|脏|界)(?:大小|形态|外形|轮廓)*"
_SIDED = "(?:[左右双两]侧?)?"
_PLEURA = "胸[膜模]"

TERMS = (
    # Wording that only looks like a cue or a finding
    ("skip", "(?:无|未见)(?:明显)?(?:变化|改变|进展|好转|吸收)|(?:部分|大部分?|有所|未完全|较前)吸收|无纹理"),
    ("skip", "(?:异常)?(?:强化|钙化|伪|乳头)影|[胸平线摄前旧本阅]片|分界不清|[气液]{2}平面?|软组织水肿"),
    ("skip", "(?:纵隔|心缘|脊柱|主动脉|[斜叶间]+裂)旁|近肺门|支气管周围|支气管边缘"),
    # Organs whose size or look is the finding
    ("maybe cardiomegaly", f"{_HEART}(?:可能|可疑|似){_DEGREE}增大"),
    ("maybe increased_markings", f"{_SIDED}肺?野?纹理(?:可能|可疑|似){_DEGREE}增[强多粗重]"),
    ("cardiomegaly", f"{_HEART}{_DEGREE}(?:向[左右两]侧?)?(?:增大|扩大|肥大)|心胸比[例率]?增[大高]"),
    ("increased_markings", f"{_SIDED}肺?野?纹理{_DEGREE}(?:增[强多粗重]|粗乱)"),
    ("at:increased_markings", f"{_SIDED}肺?野?纹理"),
    ("clear", "肺野?(?:清晰|清亮)|肺(?:野|实质)?内?(?:未见|无)(?:明显|明确)?异常$"),
    # Cues
    ("maybe_after", "(?:不能?|未能?|难以)(?:完全)?(?:除外|排除)$|可能性?大?$|待[排查除定]外?|可疑$"),
    ("maybe", "(?:不能?|未能?|难以)(?:完全)?(?:除外|排除)|可疑|疑似|疑为|疑有|怀疑|似可?见|似有|可能"),
    ("normal", "不大|不宽|(?:未见|无)(?:明显)?(?:增[大宽多强粗厚]|扩大|肿大$|异常$)"),
    ("no_after", "已(?:完全|基本)?(?:吸收|消失|拔除)|未见(?:显示)?$|阴性"),
    ("no", "未(?:见|发现|显示|提示|及)|没有|不伴|无(?!法)"),
    ("abnormal", "不对称|不连续|不通畅"),
    ("normal", "正常|如常|清晰|清楚|通畅|对称|居中|完整|光滑|光整|锐利"),
    ("stop", "但是?|然而|诊断|印象"),
    ("suggest", "考虑|提示|符合"),
    ("or", "或"),
    ("and", "、|以及|及|和|与|合并|并|伴"),
    ("inside", "其内|其见"),
    # Findings
    ("linear_opacity subpleural", f"{_PLEURA}下线"),
    ("subpleural", f"{_PLEURA}下|外周|外带"),
    ("ground_glass", "[磨毛]?玻璃"),
    ("consolidation", "实变|支气管[气充][像相象气]征?|空气支气管征"),
    ("lymph_nodes", f"(?:肿大|增大|钙化)的?淋巴结影?|淋巴结{_DEGREE}(?:肿大|增大|钙化)"),
    ("at:lymph_nodes", "淋巴结影?"),
    ("granuloma", "肉芽肿|钙化(?:结节|灶)"),
    ("nodule", "结节"),
    ("mass", "肿块|团块|肿物|占位"),
    ("linear_opacity shadow patchy", "条片|片索"),
    ("linear_opacity", "条索|索条|线状|线样|条状|带状|条影"),
    ("reticular", "网[格状织]|蜂窝|铺路石|小叶间隔增厚"),
    ("cavity", "空洞"),
    ("atelectasis", "不张|膨胀不全"),
    ("infiltration", "浸润|渗出"),
    ("covid_19", "新冠|新型冠状病毒|covid"),
    ("pneumonia", "肺炎|炎症|炎性"),
    ("edema", "水肿"),
    ("fibrosis", "纤维[化灶]?|[瘢疤]痕"),
    ("tuberculosis", "结核"),
    ("chest_wall", "皮下[气积][肿气]"),
    ("mediastinum", "纵隔[气积][肿气]"),
    ("emphysema", "肺气肿"),
    ("no pericardium", "心包腔?内?(?:未见|无)(?:明显|明确)?积液"),
    ("pericardium", "心包腔?内?[见少中大量]*积液"),
    ("effusion pneumothorax", "液气胸"),
    ("effusion", "积液|胸水"),
    ("pneumothorax", "气胸|胸腔积气"),
    ("pleural_thickening", f"(?:{_PLEURA}|[斜叶间]+裂){_DEGREE}[增肥]厚|{_PLEURA}斑"),
    ("hernia", "疝"),
    ("congestion", "[淤瘀]血"),
    ("airways", "支气管扩张"),
    ("bones", "骨折|骨质(?:破坏|增生|疏松)|侧弯|退行性"),
    ("devices", "导管|[插置]管|引流管|胃管|起搏器|支架|金属影?"),
    ("gas", "气体密度影?|透[光亮][区影]"),
    ("lucency", "低密度[影区灶]?|囊状影?|囊肿|肺大[疱泡]|密度(?:见局限性)?减低区?"),
    # Places outside the lungs
    ("at:effusion", "胸膜?腔"),
    ("at:mediastinum", "纵[隔膈](?:心影|影)?"),
    ("at:pericardium", "心包"),
    ("at:cardiomegaly", _HEART),
    ("at:airways", "支?气管|气道"),
    ("at:hila", f"{_SIDED}肺门影?"),
    ("at:vessels", f"主动脉|{_SIDED}肺下?动脉"),
    ("at:bones", "[肋锁胸]骨|骨质|[胸腰颈]椎|椎体|脊柱"),
    ("at:chest_wall", "胸廓|胸壁|乳[腺房]|腋窝"),
    ("at:diaphragm", "肋膈角|膈"),
    ("at:pleural_thickening", _PLEURA),
    ("at:", "食管|腹|肝|脾|甲状腺"),
    ("abnormal", "增[大宽厚]|[左右]移|移位|偏移|[变狭]窄|截断|扩张|迂曲|抬高|变钝|缺损|钙化|畸形"),
    # Qualifiers, and words for a lesion of any type
    ("left_lung right_lung", "[双两](?=[上中下侧]*[肺叶]|侧)"),
    ("left_lung", "左"),
    ("right_lung", "右"),
    ("upper_lobe", "上(?=[中下、及]*[叶肺野])|肺尖|舌[段叶]"),
    ("middle_lobe", "中(?=[上下、及]*[叶肺野部])"),
    ("lower_lobe", "下(?=[叶肺野])|肺底|基底段"),
    ("shadow patchy", "片"),
    ("multiple", "多发|多个|多处|散在|数个"),
    ("ill_defined", "模糊|不清[晰楚]?|欠清[晰楚]?"),
    ("shadow", "影(?![像响])|密度增高|实质性?病[变灶]|[病]灶(?=$)|病变(?=$)"),
    ("lung", "肺|叶"),
)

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
