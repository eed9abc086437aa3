# The words of a site's clauses that may enter training, besides the catalogue's names. They are model-written.
# A clause with any other word is left out. That keeps out names, signatures, priors and unscored diagnoses.
# Each is a regular expression, and of those that fit at one place, the longest wins.
#   terms    by the parts that they say
#   links    say nothing
#   omitted  describe what the model does not decide, and are cut from the clause
#   lobes    the model knows zones, not lobes, so a lobe's word is replaced
#   details  what to replace, and by what, to say a sentence without its zone or one of its qualifiers
format: 1
en:
  terms:
    left: 'left(?:-sided)?'
    right: 'right(?:-sided)?'
    both: 'both(?! lungs are clear)|bilateral(?:ly)?'
    upper: upper
    middle: middle|mid
    lower: lower
    multiple: multiple|multifocal
    patchy: patchy
    subpleural: 'subpleural|(?:under|beneath) the pleura'
    possible: 'possibl[ey]|questionable|suspected|may be|cannot be excluded|suspicious for'
    absent: '(?:no|negative for|free of)(?: (?:evidence|signs?) of)?(?: definite| focal| visible)?|not enlarged|normal|within normal limits|clear'
    size: '\d+(?:\.\d+)? ?[cm]m'
    ratio: '0\.\d\d?'
    finding:opacity: '(?:abnormal density|high.density|dense) shadows?|opacit(?:y|ies)|shadows?|lungs(?= (?:are )?clear)'
    finding:ground_glass: 'ground.glass (?:shadows?|opacities)'
    finding:nodule: 'nodular (?:shadows?|opacit(?:y|ies))'
    finding:consolidation: consolidation shadows?
    finding:cardiomegaly: 'heart(?: size| shadow)?|cardiac (?:size|silhouette|shadow)'
  links: >-
    in size|there|is|are|was|were|an?|the|in|of|at|on|within|seen|noted|present|identified|visible|demonstrated|shows?|appears?
    |evidence|lungs?|zones?|fields?|side|(?<=is )enlarged|measuring|measures|about|approximately|cardiothoracic ratio
    |findings|consistent with|compatible with|both(?= lungs are clear)
  omitted: >-
    small|large|mild|moderate|minimal|tiny|trace|faint|localized|irregular|curved|round|diffuse|scattered
    |with (?:blurred|unclear|clear|faint|indistinct) (?:margin|border|edge)s?
  lobes: {pattern: 'lobe(?=s?\b)', cxr: zone, ct: zone}
  details:
    'the (?:upper|middle|mid|lower) zones? of ': ''
    '(?:upper|middle|mid|lower) (?:lung )?(?:zone|field)(s?)\b(?! of)': 'lung\1'
    'subpleural |(?:under|beneath) the pleura (?=in)| (?:under|beneath) the pleura$': ''
    '(?:under|beneath) the pleura of': 'in'
    'patchy (?=ground|consolidation)': ''
  full_stop: "."
zh:
  terms:
    left: 左侧?
    right: 右侧?
    both: '[双两]侧?(?!侧?(?:肺野?|胸腔)内?(?:未见|无|清晰))'
    upper: 上
    middle: 中
    lower: 下
    multiple: 多发|多个
    patchy: 斑?片状|斑片
    subpleural: 胸膜下
    possible: 可疑|疑似|似见|可能|待排|不除外
    absent: '(?:未见|无)(?:明显|明确)?|不大|正常|清晰'
    size: '\d+(?:\.\d+)? ?(?:[cm]m|[厘毫]米)'
    ratio: '0\.\d\d?'
    finding:opacity: '异常密度影|高密度影|密度增高影|致密影|阴影|肺野?(?=清晰)'
    finding:opacity patchy: 斑?片状?影
    finding:effusion: '(?:胸腔内?)?积液'
    finding:cardiomegaly: 心影|心脏
  links: '[双两]侧?(?=(?:肺野?|胸腔)内?(?:未见|无|清晰))|胸腔(?=内?(?:未见|无|可?见))|可?见|示|肺|野|部|内|区|一个?|征象|考虑|提示|改变|大小|形态|(?<=心[影脏])增大|约|[直长]径|心胸比率?'
  omitted: 小|大(?=片)|淡|少量|中量|大量|少许|弧形|不规则|局限性|类?圆形|散在|弥漫性?|轻度|稍|略|背段|舌段|[前后内外]*基底段|尖?[前后]段
  lobes: {pattern: '(?<=[上中下])叶', cxr: 野, ct: 部}
  details: {'[上中下][部野]|[上中下](?=肺)': '', 胸膜下: '', 多发: '', '斑?片状': ''}
  full_stop: 。
