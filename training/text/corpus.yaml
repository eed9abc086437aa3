# A model-written parallel corpus of radiology wording. No radiologist has checked it.
# A sentence is a list of [English, Chinese] wordings; the first is by far the commonest.
# `ct` and `cxr` add to `sentences` and `nouns`, and replace what they name again.
version: 1

sentences:
  lesion:
    - ["{items} {be} seen in {site}{tail}.", "{site}见{items}{tail}。"]
    - ["{items} {be} present in {site}{tail}.", "{site}可见{items}{tail}。"]
  lesion hedged:
    - ["There may be {items} in {site}{tail}.", "{site}见可疑{items}{tail}。"]
    - ["There may be {items} in {site}{tail}.", "{site}似见{items}{tail}。"]
  margin:
    - [", with blurred margins", "，边缘较模糊"]
    - [", with indistinct margins", "，边缘不清"]
    - [", with ill-defined margins", "，边缘模糊"]
  impression:
    - [", suggestive of {items}", "，考虑{items}"]
    - [", consistent with {items}", "，符合{items}表现"]
  impression hedged:
    - [", possibly representing {items}", "，可能为{items}"]
    - [", which may represent {items}", "，不除外{items}"]
  further hedged:
    - [". There may also be {items}", "，不除外合并{items}"]
    - [". There may also be {items}", "，可能伴有{items}"]
  other:
    - ["There is {items}.", "可见{items}。"]
    - ["There is evidence of {items}.", "可见{items}征象。"]
  other hedged:
    - ["There may be {items}.", "可疑{items}。"]
    - ["There is a suspicion of {items}.", "不除外{items}。"]
  lung denial:
    - ["There is no {items}.", "未见{items}。"]
    - ["There is no evidence of {items}.", "未见明确{items}。"]
  denial:
    - ["No {items} is seen.", "未见{items}。"]
    - ["No {items} is identified.", "未见明确{items}。"]
  mention:
    - ["There is {items}.", "可见{items}。"]
    - ["There is a {items}.", "肺内见{items}。"]
    - ["{items} is seen.", "考虑{items}。"]
    - ["{items}.", "{items}。"]
  cardiomegaly PRESENT:
    - [The heart is enlarged., 心影增大。]
    - [The cardiac silhouette is enlarged., 心影扩大。]
  cardiomegaly UNCERTAIN:
    - [The heart may be enlarged., 心影可疑增大。]
    - [The cardiac silhouette may be enlarged., 心影似增大。]
  cardiomegaly ABSENT:
    - [The heart size is normal., 心影大小正常。]
    - [The heart is not enlarged., 心影不大。]
    - [The heart size is within normal limits., 心影大小在正常范围内。]
  # The Chinese runs on into the lesions.
  increased_markings PRESENT:
    - [The markings of both lungs are increased., 双肺纹理增强，]
    - [The lung markings are increased., 双肺纹理增多，]
  increased_markings UNCERTAIN:
    - [The markings of both lungs may be increased., 双肺纹理可疑增强，]
    - [The lung markings may be increased., 双肺纹理似增多，]
  increased_markings ABSENT:
    - [The markings of both lungs are normal., 双肺纹理清晰，]
    - [The lung markings are normal., 双肺纹理正常，]

# [English for one, English for many, Chinese], where NAME is the catalogue's. A report names them in this order.
nouns:
  patchy: [a patchy opacity, patchy opacities, 斑片影]
  patchy ground_glass: [a patchy NAME, patchy ground-glass opacities, 片状NAME]
  patchy consolidation: [patchy NAME, patchy areas of NAME, 斑片状NAME影]
  patchy infiltration: [a patchy NAME, patchy NAMEs, 斑片状NAME]
  ground_glass: [a NAME, ground-glass opacities, NAME]
  consolidation: [NAME, areas of NAME, NAME影]
  infiltration: [an NAME, NAMEs, NAME]
  reticular: [a NAME, reticular opacities, NAME]
  linear_opacity: [a NAME, linear opacities, NAME]
  nodule: [a NAME, NAMEs, NAME影]
  mass: [a NAME, masses, NAME影]
  cavity: [a NAME, cavities, NAME影]
  atelectasis: [NAME, NAME, NAME]
  pneumonia: [NAME, NAME, NAME]
  edema: [NAME, NAME, NAME]
  fibrosis: [NAME, NAME, NAME]
  tuberculosis: [NAME, NAME, NAME]
  cardiomegaly: [NAME, an enlarged heart, NAME]
  emphysema: [NAME, NAME, NAME]
  effusion: [a NAME, NAMEs, NAME]
  pneumothorax: [a NAME, pneumothoraces, NAME]
  pleural_thickening: [NAME, NAME, NAME]
  hernia: [a NAME, NAMEs, NAME]

ct:
  sentences:
    heading:
      - ["Chest CT:", 胸部CT：]
    opacity ABSENT:
      - [No abnormal density is seen in either lung., 双肺内未见异常密度影。]
      - [No abnormal opacity is seen in the lung parenchyma., 双肺内未见明确异常密度影。]
  nouns:
    opacity: [an opacity, opacities, 密度增高影]

cxr:
  sentences:
    heading:
      - ["Chest radiograph:", 胸部X线片：]
    opacity ABSENT:
      - [The lung fields are clear., 双肺野清晰。]
      - [No abnormal opacity is seen in the lung fields., 双肺野未见异常密度影。]
  nouns:
    opacity: [increased opacity, opacities, 密度增高影]
