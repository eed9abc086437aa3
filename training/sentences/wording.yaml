# The model-written wording of a sentence decoder's corpus. No radiologist has checked it.
# <text|part> is a term that says a part of the statement; <text|finding> says the statement's finding.
# $field is filled in by `wording.py`. Of a list of sentences, the first is by far the commonest.
# A sentence is found by "section group certainty", after the modality where the two differ.
format: 1

uncountable: [consolidation, atelectasis, pneumonia, edema, fibrosis, tuberculosis, covid_19, emphysema, congestion,
              pleural_thickening, cardiomegaly, increased_markings]
rounded: [nodule, mass, cavity] # never patchy

en:
  template: "FINDINGS: {findings}\nIMPRESSION: {impression}"
  separator: " "
  names: {opacity: opacity}
  terms: {left: left, right: right, both: both, upper: upper, middle: middle, lower: lower,
          multiple: multiple, patchy: patchy, subpleural: subpleural}
  sides: {left: left, right: right, both: bilateral}
  size: {singular: ", measuring <{size}|size> mm", plural: ", measuring up to <{size}|size> mm"}
  ratio: ", with a cardiothoracic ratio of <{ratio}|ratio>"
  places: # by what is known; the second of two is for both lungs
    cxr:
      none: [in the lung]
      side: [in the $side lung, in $side lungs]
      zone: [in the $zone zone]
      side zone: [in the $side $zone zone, in $side $zone zones]
    ct:
      none: [in the lung]
      side: [in the $side lung, in $side lungs]
      zone: [in the $zone part of the lung]
      side zone: [in the $zone part of the $side lung, in the $zone parts of $side lungs]
    anywhere: # for a finding that may lie outside the lungs
      none: [""]
      side: [on the $side side, on $side sides]
  sentences:
    findings lung present: ["There $be $a $described $place$size.", "$a $described $be seen $place$size."]
    findings lung possible: ["<There may be|possible> $a $described $place$size.", "$a $described <may be|possible> present $place$size."]
    findings lung shadow: ["There $be $a_shadow $place$size, which <may represent|possible> $a_noun."]
    findings lung absent: ["<No|absent> $noun is seen.", "There is <no|absent> $noun."]
    findings opacity absent: ["The <lungs|finding> are <clear|absent>.", "<No|absent> lung $noun is seen."]
    findings diagnosis absent: ["There is <no|absent> evidence of $noun."]
    findings other present: ["There $be $a_sided.", "$a_sided $be seen."]
    findings other possible: ["<There may be|possible> $a_sided.", "$a_sided <may be|possible> present."]
    findings other absent: ["There $be <no|absent> $noun.", "<No|absent> $noun $be seen."]
    findings cardiomegaly present: ["The <heart|finding> is enlarged$ratio.", "The <cardiac silhouette|finding> is enlarged$ratio."]
    findings cardiomegaly possible: ["The <heart|finding> <may be|possible> enlarged$ratio."]
    findings cardiomegaly absent: ["The <heart size|finding> is <normal|absent>$ratio."]
    findings name present: ["There is evidence of $noun $place."]
    findings name possible: ["There are findings <suspicious for|possible> $noun $place."]
    findings name shadow: ["There $be $a_shadow $place, which <may represent|possible> $noun."]
    findings name absent: ["There is <no|absent> evidence of $noun."]
    findings ratio present: ["The cardiothoracic ratio is <{ratio}|ratio>."]
    findings involvement present: ["About <{involvement}|involvement>% of the imaged lung is involved."]
    findings nothing present: ["<No definite finding|nothing> is identified."]
    impression lung present: ["$described $place."]
    impression lung possible: ["<Possible|possible> $described $place."]
    impression diagnosis present: ["Findings consistent with $noun $spread."]
    impression diagnosis possible: ["<Possible|possible> $noun $spread.", "Findings <may represent|possible> $noun $spread."]
    impression other present: ["$sided."]
    impression other possible: ["<Possible|possible> $sided."]
    impression name present: ["Findings consistent with $noun $place."]
    impression name possible: ["<Possible|possible> $noun $place."]
    impression normal present: ["<No abnormality|normal> detected among the findings assessed."]
    impression review present: ["This study <cannot be called normal|review> and needs a radiologist's reading."]

zh:
  template: "影像所见：{findings}\n诊断意见：{impression}"
  separator: ""
  names: {opacity: 密度增高影}
  terms: {left: 左, right: 右, both: 双, upper: 上, middle: 中, lower: 下, multiple: 多发, patchy: 斑片状, subpleural: 胸膜下}
  sides: {left: 左侧, right: 右侧, both: 双侧}
  size: {singular: "，长径约<{size}|size> mm", plural: "，较大者长径约<{size}|size> mm"}
  ratio: "，心胸比约<{ratio}|ratio>"
  places:
    cxr:
      none: [肺内]
      side: ["${side}肺"]
      zone: ["${zone}肺野"]
      side zone: ["${side}${zone}肺野"]
    ct:
      none: [肺内]
      side: ["${side}肺"]
      zone: ["肺${zone}部"]
      side zone: ["${side}肺${zone}部"]
    anywhere:
      none: [""]
      side: ["${side}侧"]
  sentences:
    findings lung present: ["${place}见${described}${size}。", "${place}可见${described}${size}。"]
    findings lung possible: ["${place}见<可疑|possible>${described}${size}。", "${place}<似见|possible>${described}${size}。"]
    findings lung shadow: ["${place}见${a_shadow}${size}，<可能为|possible>${noun}。"]
    findings lung absent: ["肺内<未见|absent>明确${noun}。"]
    cxr findings opacity absent: ["<双肺野|finding><清晰|absent>。", "双肺野<未见|absent><异常密度影|finding>。"]
    ct findings opacity absent: ["双肺内<未见|absent><异常密度影|finding>。", "双肺内<未见|absent>明确<异常密度影|finding>。"]
    findings diagnosis absent: ["<未见|absent>${noun}征象。"]
    findings other present: ["可见${sided}。", "可见${sided}征象。"]
    findings other possible: ["<可疑|possible>${sided}。", "<似见|possible>${sided}征象。"]
    findings other absent: ["<未见|absent>${noun}。", "<未见|absent>明确${noun}。"]
    findings cardiomegaly present: ["<心影|finding>增大${ratio}。"]
    findings cardiomegaly possible: ["<心影|finding><可疑|possible>增大${ratio}。"]
    findings cardiomegaly absent: ["<心影|finding>大小<正常|absent>${ratio}。", "<心影|finding><不大|absent>${ratio}。"]
    findings name present: ["${place}可见${noun}征象。"]
    findings name possible: ["${place}<似见|possible>${noun}征象。"]
    findings name shadow: ["${place}见${a_shadow}，<可能为|possible>${noun}。"]
    findings name absent: ["<未见|absent>${noun}征象。"]
    findings ratio present: ["心胸比约<{ratio}|ratio>。"]
    findings involvement present: ["受累范围约占所见肺组织的<{involvement}|involvement>%。"]
    findings nothing present: ["<未发现|nothing>可确定的征象。"]
    impression lung present: ["${place}${described}。"]
    impression lung possible: ["${place}<可疑|possible>${described}。"]
    impression diagnosis present: ["考虑${sided}。"]
    impression diagnosis possible: ["${sided}<可能|possible>。", "<不除外|possible>${sided}。"]
    impression other present: ["${sided}。"]
    impression other possible: ["${sided}<可能|possible>。", "<不除外|possible>${sided}。"]
    impression name present: ["考虑${place}${noun}。"]
    impression name possible: ["${place}${noun}<可能|possible>。"]
    impression normal present: ["所评估项目<未见明确异常|normal>。"]
    impression review present: ["本次检查<不能判定为正常|review>，需影像科医师复核。"]
