# The findings catalogue, most important first. It is model-written, and no radiologist has checked it.
#   kind     pattern: how a shadow in the lung looks. diagnosis: what such a shadow suggests. other: any other finding.
#            summary: whether anything is wrong. structure: a part of the chest. site, qualifier: they describe a shadow.
#   names    by language, its name and then its synonyms.
#   implies  the more general findings that are there whenever it is.
#   sided    whether it has a side.
#   urgent   whether a study that shows it is read first.
format: 1
findings:
  pneumothorax:
    kind: other
    names:
      en: [pneumothorax]
      zh: [气胸]
    sided: true
    urgent: true
  mass:
    kind: pattern
    names:
      en: [mass]
      zh: [肿块]
    implies: [opacity]
    sided: true
  tuberculosis:
    kind: diagnosis
    names:
      en: [tuberculosis]
      zh: [肺结核]
    implies: [opacity]
    sided: true
  edema:
    kind: diagnosis
    names:
      en: [pulmonary edema]
      zh: [肺水肿]
    implies: [opacity]
    urgent: true
  pneumonia:
    kind: diagnosis
    names:
      en: [pneumonia]
      zh: [肺炎]
    implies: [opacity]
    sided: true
  covid_19:
    kind: diagnosis
    names:
      en: [COVID-19]
      zh: [新冠肺炎]
    implies: [opacity]
  cavity:
    kind: pattern
    names:
      en: [cavity]
      zh: [空洞]
    implies: [opacity]
    sided: true
  consolidation:
    kind: pattern
    names:
      en: [consolidation]
      zh: [实变]
    implies: [opacity]
    sided: true
  ground_glass:
    kind: pattern
    names:
      en: [ground-glass opacity]
      zh: [磨玻璃影]
    implies: [opacity]
    sided: true
  nodule:
    kind: pattern
    names:
      en: [nodule]
      zh: [结节]
    implies: [opacity]
    sided: true
  effusion:
    kind: other
    names:
      en: [pleural effusion]
      zh: [胸腔积液]
    sided: true
  atelectasis:
    kind: diagnosis
    names:
      en: [atelectasis]
      zh: [肺不张]
    implies: [opacity]
    sided: true
  infiltration:
    kind: pattern
    names:
      en: [infiltrate]
      zh: [浸润影]
    implies: [opacity]
    sided: true
  fibrosis:
    kind: diagnosis
    names:
      en: [fibrosis]
      zh: [肺纤维化]
    implies: [opacity]
    sided: true
  reticular:
    kind: pattern
    names:
      en: [reticular opacity]
      zh: [网格影]
    implies: [opacity]
    sided: true
  linear_opacity:
    kind: pattern
    names:
      en: [linear opacity]
      zh: [条索影]
    implies: [opacity]
    sided: true
  opacity:
    kind: pattern
    names:
      en: [lung opacity]
      zh: [肺内异常密度影]
    sided: true
  cardiomegaly:
    kind: other
    names:
      en: [cardiomegaly]
      zh: [心影增大]
  congestion:
    kind: other
    names:
      en: [pulmonary congestion]
      zh: [肺淤血]
  emphysema:
    kind: other
    names:
      en: [emphysema]
      zh: [肺气肿]
  pleural_thickening:
    kind: other
    names:
      en: [pleural thickening]
      zh: [胸膜增厚]
    sided: true
  hernia:
    kind: other
    names:
      en: [diaphragmatic hernia]
      zh: [膈疝]
  increased_markings:
    kind: other
    names:
      en: [increased lung markings]
      zh: [肺纹理增多]
  lucency:
    kind: other
    names:
      en: [lucency]
      zh: [透亮影]
    sided: true
  granuloma:
    kind: other
    names:
      en: [granuloma]
      zh: [肉芽肿]
    sided: true
  abnormal:
    kind: summary
    names:
      en: [any abnormality]
      zh: [任何异常]
  lymph_nodes:
    kind: structure
    names:
      en: [lymph nodes]
      zh: [淋巴结]
  airways:
    kind: structure
    names:
      en: [airways]
      zh: [气道]
  mediastinum:
    kind: structure
    names:
      en: [mediastinum]
      zh: [纵隔]
  hila:
    kind: structure
    names:
      en: [hila]
      zh: [肺门]
  vessels:
    kind: structure
    names:
      en: [vessels]
      zh: [血管]
  pericardium:
    kind: structure
    names:
      en: [pericardium]
      zh: [心包]
  diaphragm:
    kind: structure
    names:
      en: [diaphragm]
      zh: [膈肌]
  bones:
    kind: structure
    names:
      en: [bones]
      zh: [骨骼]
  chest_wall:
    kind: structure
    names:
      en: [chest wall]
      zh: [胸壁]
  devices:
    kind: structure
    names:
      en: [devices]
      zh: [置入物]
  left_lung:
    kind: site
    names:
      en: [left lung]
      zh: [左肺]
  right_lung:
    kind: site
    names:
      en: [right lung]
      zh: [右肺]
  upper_lobe:
    kind: site
    names:
      en: [upper lobe]
      zh: [上叶]
  middle_lobe:
    kind: site
    names:
      en: [middle lobe]
      zh: [中叶]
  lower_lobe:
    kind: site
    names:
      en: [lower lobe]
      zh: [下叶]
  subpleural:
    kind: qualifier
    names:
      en: [subpleural]
      zh: [胸膜下]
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
  ill_defined:
    kind: qualifier
    names:
      en: [ill-defined]
      zh: [边界不清]
