# The findings catalogue, most important first. It is model-written, and no radiologist has checked it.
# docs/findings.md shows how to add an entry.
#   kind      pattern: how a shadow in the lung looks. diagnosis: what such a shadow suggests. other: any other finding.
#             summary: whether anything is wrong. structure: a part of the chest. site, qualifier: they describe a shadow.
#   names     by language, its name and then its synonyms. Each means this very finding, as a label and in a report.
#   implies   the more general findings that are there whenever it is.
#   sided     whether it has a side.
#   urgent    whether a study that shows it is read first.
# For the lexicon alone:
#   patterns  by language, regular expressions for other wording. They see lower case and simplified characters, with
#             spaces for hyphens. <IS> and the like stand for the WORDS of lexicon/english.py and lexicon/chinese.py.
#   organ     patterns for the part of the body, of which a report may say that it is normal.
#   anywhere  whether other organs have a thing of this name too, as with an adrenal nodule.
format: 1
no_finding:
  en: [no finding, normal, normal chest, normal study, no abnormality, nad, healthy]
  zh: [正常, 无异常, 未见异常, 未见明显异常, 无明显异常, 心肺未见异常, 心肺未见明显异常]
findings:
  pneumothorax:
    kind: other
    names:
      en: [pneumothorax, pneumothoraces, PTX]
      zh: [气胸, 胸腔积气, 胸膜腔积气]
    sided: true
    urgent: true
    patterns:
      en: ['pneumothora\w+', 'pleural (?:air|gas)', 'pneumo(?! )', 'pntx']
  mass:
    kind: pattern
    names:
      en: [mass, lung mass, pulmonary mass]
      zh: [肿块, 肿块影, 肺肿块, 肺部肿块, 团块, 团块影, 肿物, 占位, 肺占位, 占位性病变]
    implies: [opacity]
    sided: true
    anywhere: true
    patterns:
      en: ['masslike', 'tumou?rs?']
      zh: ['肿瘤', '包块', '块[状影]']
  tuberculosis:
    kind: diagnosis
    names:
      en: [tuberculosis, pulmonary tuberculosis, TB, PTB]
      zh: [肺结核, 结核, 结核病, 肺结核病]
    implies: [opacity]
    sided: true
    anywhere: true
    patterns:
      en: ['tubercul(?!in)\w+', '(?:s|a|na)tb', 'koch.?s']
  edema:
    kind: diagnosis
    names:
      en: [pulmonary edema, edema, oedema, pulmonary oedema, lung edema]
      zh: [肺水肿, 水肿]
    implies: [opacity]
    urgent: true
    anywhere: true
  pneumonia:
    kind: diagnosis
    names:
      en: [pneumonia, PNA, lung infection, pulmonary infection]
      zh: [肺炎, 肺部感染, 肺感染, 肺部炎症]
    implies: [opacity]
    sided: true
    anywhere: true
    patterns:
      en: ['(?:broncho|pleuro)?pneumoni(?:as?|c|tis)', '(?<=lobe )infection',
           '(?:chest|multifocal|bilateral|basal|basilar) infection']
      zh: ['炎症', '炎性', '(?<!抗)感染']
  covid_19:
    kind: diagnosis
    names:
      en: [COVID-19, COVID, SARS-CoV-2]
      zh: [新冠肺炎, 新冠, 新型冠状病毒肺炎, 新型冠状病毒感染, 新型冠状病毒]
    implies: [opacity]
    patterns:
      en: ['covid19']
  cavity:
    kind: pattern
    names:
      en: [cavity, cavitation, lung cavity, cavitary lesion]
      zh: [空洞, 空洞影, 肺空洞]
    implies: [opacity]
    sided: true
    anywhere: true
    patterns:
      en: ['cavit(?:ies|ary|at\w+)']
  consolidation:
    kind: pattern
    names:
      en: [consolidation, lung consolidation, pulmonary consolidation, airspace consolidation]
      zh: [实变, 实变影, 肺实变]
    implies: [opacity]
    sided: true
    patterns:
      en: ['consolidat\w+', 'consol', 'solid', 'bronchograms?', '(?:bronchial )?(?:air|gas) (?:image|sign)s?', 'bronchial (?:air|gas)']
      zh: ['支气管[气充][像相象气]征?', '(?:空气|充气|含气)支气管征', '实质化']
  ground_glass:
    kind: pattern
    names:
      en: [ground-glass opacity, ground glass, ground-glass opacification, GGO]
      zh: [磨玻璃影, 磨玻璃, 磨玻璃密度影, 毛玻璃影, 毛玻璃]
    implies: [opacity]
    sided: true
    patterns:
      en: ['(?:ground|hairy|frosted) ?glassy?', 'glassy?']
      zh: ['玻璃']
  nodule:
    kind: pattern
    names:
      en: [nodule, lung nodule, pulmonary nodule, SPN]
      zh: [结节, 结节影, 肺结节, 肺部结节]
    implies: [opacity]
    sided: true
    anywhere: true
    patterns:
      en: ['(?:micro)?nodul\w+', 'coin lesions?', 'miliary']
      zh: ['粟粒']
  effusion:
    kind: other
    names:
      en: [pleural effusion, effusion, pleural fluid, hydrothorax]
      zh: [胸腔积液, 积液, 胸水, 胸膜腔积液, 胸腔积水, 肋膜积液, 肋膜积水]
    sided: true
    anywhere: true
    patterns:
      en: ['intrathoracic fluid', 'pleural collections?', '(?:pl )?effs?', '(?:ha?emo|chylo|pyo)thorax', 'empyema',
           'fluid(?: \w+){0,2}? (?:in|within)(?: \w+){0,3}? (?:pleural (?:spaces?|cavit\w+)|fissures?)']
      zh: ['[血脓]胸', '积水']
    organ:
      en: ['(?:thoracic|chest|pleural) (?:cavit(?:y|ies)|spaces?)', '(?:left|right) thorax']
      zh: ['[胸肋]膜?腔']
  atelectasis:
    kind: diagnosis
    names:
      en: [atelectasis, atelectases, lung collapse]
      zh: [肺不张, 不张, 肺膨胀不全, 膨胀不全, 肺塌陷, 肺萎陷, 肺扩张不全]
    implies: [opacity]
    sided: true
    anywhere: true
    patterns:
      en: ['atelecta\w+', 'collapsed?', 'atx', 'atel']
      zh: ['(?<=[肺叶])(?:部分)?[塌萎]陷']
  infiltration:
    kind: pattern
    names:
      en: [infiltrate, infiltration, lung infiltrate, pulmonary infiltrate]
      zh: [浸润影, 浸润, 肺浸润, 渗出, 渗出影]
    implies: [opacity]
    sided: true
    anywhere: true
    patterns:
      en: ['infiltrat\w+']
  fibrosis:
    kind: diagnosis
    names:
      en: [fibrosis, pulmonary fibrosis, lung fibrosis, scarring]
      zh: [肺纤维化, 纤维化, 纤维灶, 瘢痕, 疤痕]
    implies: [opacity]
    sided: true
    anywhere: true
    patterns:
      en: ['fibro(?:tic|us|calcific)', 'scar(?:s|red)?']
      zh: ['纤维(?!支)']
  reticular:
    kind: pattern
    names:
      en: [reticular opacity, reticulation]
      zh: [网格影, 网状影]
    implies: [opacity]
    sided: true
    patterns:
      en: ['reticula\w+', 'grid', 'lattice', 'honeycomb\w*', '(?:crazy )?paving', 'septal thickening']
      zh: ['网[格状织]', '蜂窝', '铺路石', '小叶间隔增厚']
  linear_opacity:
    kind: pattern
    names:
      en: [linear opacity]
      zh: [条索影, 索条影]
    implies: [opacity]
    sided: true
    anywhere: true
    patterns:
      en: ['(?:curvi)?linear', 'strip(?:e?s|ed?)?', 'striated', 'streak\w*', 'cords?', 'band(?:s|like)?(?! of liquid)']
      zh: ['条索', '索条', '线[状样]', '[条带]状', '条影']
  opacity:
    kind: pattern
    names:
      en: [lung opacity, opacity, pulmonary opacity, airspace opacity, opacification]
      zh: [肺内异常密度影, 肺部阴影, 阴影, 异常密度影]
    sided: true
    anywhere: true
    patterns:
      en: ['opaci\w+', 'shadow\w*', 'densit(?:y|ies)', 'lesions?', 'haziness', 'white ?out', 'ild',
           '(?:air ?space|alveolar|interstitial(?: lung)?) (?:disease|process)']
      zh: ['(?<![投摄造显])影(?![像响])', '密度增高', '(?:实质|间质)性?(?:病[变灶]|改变)', '病[灶变]$']
  cardiomegaly:
    kind: other
    names:
      en: [cardiomegaly, enlarged heart, cardiac enlargement, heart enlargement]
      zh: [心影增大, 心脏增大, 心脏扩大, 心脏肥大, 心影扩大]
    patterns:
      en: ['<HEART><IS><DEGREE> (?:enlarged|enlargement|large|increased|borderline|prominent|big)',
           '(?:enlarged|enlargement of(?: the)?|increased|increase in(?: the)?(?: size of the)?|large|borderline) <HEART>',
           '(?:cardiothoracic ratio|ctr)<IS><DEGREE> (?:increased|enlarged|raised|elevated)',
           '(?:increased|enlarged|raised|elevated) (?:cardiothoracic ratio|ctr)']
      zh: ['<HEART><DEGREE>(?:向[左右两双]侧?下?)?(?:增大|扩大|肥大|变大|[偏稍略]大)', '心胸比[例率值]?<DEGREE>增[大高加]',
           '[左右全]心[室房]?<DEGREE>[增扩肥]大', '<HEART><DEGREE>普大']
    organ:
      en: ['<HEART>']
      zh: ['<HEART>']
  congestion:
    kind: other
    names:
      en: [pulmonary congestion, congestion, vascular congestion, pulmonary vascular congestion]
      zh: [肺淤血, 肺瘀血, 淤血, 瘀血, 肺充血, 肺郁血]
    anywhere: true
    patterns:
      en: ['cephali[sz]ation', '(?:pulmonary )?vascular (?:prominence|redistribution|engorgement|indistinctness)',
           'indistinct (?:pulmonary )?vascula\w+', 'congestive(?: heart| cardiac)? failure', 'chf',
           'upper lobe (?:venous |blood )?diversion',
           '(?:increased|prominent|congested|prominence of(?: the)?)(?: central)?(?: pulmonary| lung)? vascula\w+',
           '(?:pulmonary )?vascula(?:ture|rity)<IS><DEGREE> (?:increased|prominent|engorged|congested|enlarged)']
  emphysema:
    kind: other
    names:
      en: [emphysema, pulmonary emphysema]
      zh: [肺气肿]
    anywhere: true
    patterns:
      en: ['emphysematous']
  pleural_thickening:
    kind: other
    names:
      en: [pleural thickening, thickened pleura]
      zh: [胸膜增厚, 胸膜肥厚, 肋膜增厚]
    sided: true
    patterns:
      en: ['(?:nodular )?(?:pleural|fissural) (?:\w+ )?(?:thickening|plaques?|capping)', '(?:bi)?apical cap(?:ping|s)?',
           '(?:pleura|fissure)e?<IS>(?: limited)?<DEGREE> thicken\w+', 'apical (?:\w+ )?thickening', 'biapical thickening',
           '(?:(?<=effusion or )|(?<=effusion versus )|(?<=fluid or )|(?<=effusion and ))thickening',
           'thickening(?= (?:\w+ ){1,6}(?:pleura|fissure|chest mode))', 'thoracic pattern \w+ limitedly thickened']
      zh: ['(?:<PLEURA>|[斜叶间]+裂)<DEGREE>(?:粘连、?|钙化、?|结节[状样])?[增肥]厚', '<PLEURA>斑']
    organ:
      en: ['pleurae?']
      zh: ['<PLEURA>']
  hernia:
    kind: other
    names:
      en: [diaphragmatic hernia, hernia, hiatal hernia, hiatus hernia]
      zh: [膈疝, 疝, 食管裂孔疝, 食道裂孔疝, 裂孔疝]
    anywhere: true
  increased_markings:
    kind: other
    names:
      en: [increased lung markings, increased markings]
      zh: [肺纹理增多, 肺纹理增粗, 肺纹理增强]
    patterns:
      en: ['<MARKINGS><LUNGS><IS><DEGREE> (?:increased|enhanced|thickened|prominent|coarse\w*|accentuated)',
           '(?:increased|increase in|enhanced|prominent|coarse\w*|accentuated|prominence of(?: the)?)(?: \w+){0,2}? <MARKINGS><LUNGS>',
           '(?:broncho)?vascular crowding', 'crowding', 'interstitial (?:prominence|pattern)',
           '(?<!normal )interstitial (?:lung )?markings(?! (?:\S+ ){0,3}(?:normal|clear|not))']
      zh: ['<MARKINGS><DEGREE>(?:紊乱、?|模糊、?)?(?:增[强多粗重加浓]|粗[乱重])']
    organ:
      en: ['<MARKINGS><LUNGS>']
      zh: ['<MARKINGS>']
  lucency:
    kind: other
    names:
      en: [lucency]
      zh: [透亮影]
    sided: true
    anywhere: true
    patterns:
      en: ['(?:(?:low|liquid) density|hypo(?:intense|dense)|cyst(?:s|ic)?|bull(?:ae?|ous)|blebs?)<SHADOW>']
      zh: ['低密度[影区灶]?', '囊状影?', '囊肿', '肺大[疱泡]', '密度(?:见局限性)?减低区?']
  granuloma:
    kind: other
    names:
      en: [granuloma, calcified granuloma, granulomata]
      zh: [肉芽肿, 钙化灶, 钙化结节]
    sided: true
    anywhere: true
    patterns:
      en: ['granulom\w+']
  abnormal:
    kind: summary
    names:
      en: [any abnormality, abnormality]
      zh: [任何异常, 异常]
  lymph_nodes:
    kind: structure
    names:
      en: [lymph nodes]
      zh: [淋巴结]
    patterns:
      en: ['(?:lymph ?)?adenopathy', '(?:enlarged|calcified|prominent)(?: \w+){0,3}? nodes?(?: shadows?)?']
      zh: ['(?:肿大|增大|钙化)的?淋巴结影?', '淋巴结<DEGREE>(?:肿大|增大|钙化)']
    organ:
      en: ['(?:lymph )?nodes?(?: shadows?)?', 'nodal']
      zh: ['淋巴结影?']
  airways:
    kind: structure
    names:
      en: [airways]
      zh: [气道]
    patterns:
      en: ['bronchiecta\w+']
      zh: ['支气管扩张', '支扩']
    organ:
      en: ['(?:bronch(?:i|us|ial|ioles)|trachea\w*|airways?)<LUNGS>']
      zh: ['支?气管', '气道']
  mediastinum:
    kind: structure
    names:
      en: [mediastinum]
      zh: [纵隔]
    patterns:
      en: ['pneumomediastinum', 'mediastinal emphysema']
      zh: ['纵[隔膈][气积][肿气]']
    organ:
      en: ['mediastinal (?:heart|cardiac) shadow', 'mediastin(?:um|al)(?! parietal)(?: shadows?)?', 'paratracheal', 'thym(?:us|ic)']
      zh: ['纵[隔膈](?:心影|影)?', '胸腺']
  hila:
    kind: structure
    names:
      en: [hila]
      zh: [肺门]
    organ:
      en: ['(?:hil(?:um|a|ar)|(?:lung )?doors?)<LUNGS>(?: shadows?)?']
      zh: ['<SIDED>肺门影?']
  vessels:
    kind: structure
    names:
      en: [vessels]
      zh: [血管]
    organ:
      en: ['aort\w+', '(?:pulmonary )?(?:arter(?:y|ies)|vascula\w+)']
      zh: ['主动脉[结弓]?影?', '<SIDED>肺下?动脉', '冠状?动?脉']
  pericardium:
    kind: structure
    names:
      en: [pericardium]
      zh: [心包]
    patterns:
      en: ['pericardial (?:effusion|fluid)s?']
    organ:
      en: ['pericardi\w+(?: cavity)?']
      zh: ['心包腔?']
  diaphragm:
    kind: structure
    names:
      en: [diaphragm]
      zh: [膈肌]
    organ:
      en: ['\w*diaphragm\w*', 'costophrenic']
      zh: ['肋膈角', '横?膈']
  bones:
    kind: structure
    names:
      en: [bones]
      zh: [骨骼]
    patterns:
      en: ['fractur\w+', 'fxs?', '\w*scoliosis', 'kyphosis', 'spondyl\w+', 'osteo(?:p\w+|arthritis)', 'degenerative', 'arthriti\w+']
      zh: ['骨折', '骨质(?:破坏|增生|疏松)', '侧弯', '退行性']
    organ:
      en: ['bon(?:es?|y)', 'osseous', 'skeletal', 'ribs?', 'spin(?:e|al)', 'vertebra\w*', 'clavic\w+', 'humer\w+', 'stern(?:um|al)',
           'scapul\w+', 'lytic', 'sclerotic', '[tl]\d\d?']
      zh: ['[肋锁胸肱]?骨', '肩胛', '[胸腰颈]\d*椎', '椎体', '脊柱', '\d[前后]?肋']
  chest_wall:
    kind: structure
    names:
      en: [chest wall]
      zh: [胸壁]
    patterns:
      en: ['(?:subcutaneous|soft tissue|surgical|chest wall) (?:emphysema|air|gas)', 'mastectomy', 'pectus']
      zh: ['皮下[气积][肿气]']
    organ:
      en: ['thorax', 'chest wall', 'breasts?', 'axill\w+', 'neck', 'subcutaneous', 'skin', 'supraclavicular']
      zh: ['胸[廓壁]', '乳[腺房]', '[左右双]乳', '腋[窝下]', '皮下', '颈部']
  devices:
    kind: structure
    names:
      en: [devices, support devices]
      zh: [置入物]
    patterns:
      en: ['devices?', 'catheters?', 'picc', 'cvc', 'ett', 'ngt', 'pacemakers?', 'pacer', 'defibrillator', 'a?icd', 'stents?', 'clips?',
           'wires?', 'sternotomy', 'port', 'drains?', 'central (?:venous )?lines?', 'prosthe\w+', 'metal\w*<SHADOW>',
           '(?:chest|endotracheal|et|ng|enteric|\w*gastric|feeding|\w+ostomy) tubes?']
      zh: ['(?:置入物|导管|[插置]管|引流管|胃管|起搏器|支架|金属|输液港|picc管?)影?']
  left_lung:
    kind: site
    names:
      en: [left lung]
      zh: [左肺]
    patterns:
      en: ['left', 'lt', 'l(?= \w)']
      zh: ['左']
  right_lung:
    kind: site
    names:
      en: [right lung]
      zh: [右肺]
    patterns:
      en: ['right', 'rt', 'r(?= \w)']
      zh: ['右']
  upper_lobe:
    kind: site
    names:
      en: [upper lobe]
      zh: [上叶]
    patterns:
      en: ['upper(?: lobes?| zones?)?', 'apex', 'apices', 'apical', 'lingual']
      zh: ['上叶', '上(?=[中下、及]*[叶肺野])', '肺尖', '舌[段叶]']
  middle_lobe:
    kind: site
    names:
      en: [middle lobe]
      zh: [中叶]
    patterns:
      en: ['middle(?: lobes?| zones?)?', 'mid ?(?:lung|zone)s?']
      zh: ['中叶', '中(?=[上下、及]*[叶肺野部])']
  lower_lobe:
    kind: site
    names:
      en: [lower lobe]
      zh: [下叶]
    patterns:
      en: ['lower(?: lobes?| zones?)?', 'bases?', 'basal', 'basilar', 'inferior lobes?']
      zh: ['下叶', '下(?=[肺野])', '肺底', '基底段']
  subpleural:
    kind: qualifier
    names:
      en: [subpleural]
      zh: [胸膜下]
    patterns:
      en: ['sub ?pleural(?:ly)?', 'subthoracic', 'peripheral(?:ly)?', '(?<=seen )under(?= the (?:upper|middle|lower) lobe)',
           '(?:under|beneath|below) the (?:pleura\w*|plethysmograph|(?:chest|thoracic) (?:mod\w+|pattern))']
      zh: ['外[周带]']
  patchy:
    kind: qualifier
    names:
      en: [patchy]
      zh: [斑片状]
  multiple:
    kind: qualifier
    names:
      en: [multiple]
      zh: [多发]
    patterns:
      en: ['multi ?focal', 'scattered', 'several', 'numerous', 'innumerable']
      zh: ['多[个处枚]', '散在', '数[个枚]']
  ill_defined:
    kind: qualifier
    names:
      en: [ill-defined]
      zh: [边界不清]
    patterns:
      en: ['blurr\w+', 'unclear', 'indistinct', 'fuzzy', '(?:ill|poorly) (?:defined|marginated)', 'faint (?:margin|border|edge)s?',
           '(?:margin|border|edge|boundar)\w* (?:is|are|was|were) not clear']
      zh: ['模糊', '[不欠]清[晰楚]?']
