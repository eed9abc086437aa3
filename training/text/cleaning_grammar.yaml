# The model-written whitelist of `restrict`: a statement is kept only if one frame matches all of it.
#
# words:  patterns that the others name as <NAME>.
# trim:   [pattern, replacement] for unvalidated descriptors, applied to sites and to stated items.
# item:   what one item of a stated list may be. denied_item: the same for a denial.
# frames: `match` may capture items, denied, site and margin, which `say` gets back cleaned.
#         A frame that `follows` describes the lesion just before it, and goes when that goes.
version: 1

zh:
  words:
    PART: '[左右双]肺(?:[上中下]叶(?:舌段)?)?(?:及[上中下]叶)?(?:胸膜下)?'
    SITE: '(?:[左右双]肺[^见，；]*?)'
    LIST: '[^见，；]+'
    BLURRED: '(?:较?模糊|不清|欠清)'
  pieces: '(?=[，；])'
  opening: '^[，；]'
  separators: '[、及或]'
  trim:
    - ['(?<=叶)(?:尖后|[前后背]|[前后内外]基底)段|心缘旁|脊柱旁|纵隔旁|主动脉旁|斜裂旁|近斜裂|近肺门|(?<=叶)内$', '']
    - ['大小不等|较大|两个|^一|局限性|弥漫分布|不规[则整]|类?圆形|弧形|柱状|浅?分叶状|[小大淡]的?', '']
    - ['(?<![斑条])片(?=影|$)', 斑片]
    - [片索, 条片]
    - ['(?<![斑条片状])条(?=影)|[条带]状致密', 条索]
    - [胸膜下线, 条索]
    - [网状$, 网格]
    - ['斑?片状$', 斑片]
    - [结节状磨玻璃, 磨玻璃结节]
  site: '<PART>(?:[、及]<PART>)*内?'
  item: '(?:多发)?(?:(?:[斑条]?片状|条状)?(?:磨玻璃|实变|致密|浸润)影?|(?:磨玻璃)?结节影?|(?:斑片|条片|条索|网格|肿块|空洞)影?)'
  denied_item: '(?:磨玻璃|实变|结节|肿块|浸润)影?|胸腔积液|气胸|胸膜增厚|肺水肿|肺不张'
  frames:
    - {match: '双肺纹理(?P<word>增强|增多|清晰)', say: '双肺纹理{word}'}
    - {match: '双肺内?未见(?P<word>明确|)异常密度影', say: '双肺内未见{word}异常密度影'}
    - {match: '双肺野清晰', say: 双肺野清晰}
    - {match: '心[影脏](?P<word>不大|增大|大小正常)', say: '心影{word}'}
    - {match: '双侧胸腔内未见异常密度影', say: 未见胸腔积液}
    - {match: '[左右双]侧胸腔内?见?(?:积液|(?:弧形|带状)(?:液性低?|低)密度影)', say: 可见胸腔积液}
    - {match: '未见(?P<denied><LIST>)', say: '未见{denied}'}
    - {match: '(?P<site><SITE>)(?P<word>可?见)(?P<items><LIST>)', say: '{site}{word}{items}'}
    - {match: '(?:部分|病[变灶])?(?P<word>边[缘界]<BLURRED>)', say: '，{word}', follows: true}
    - {match: '(?P<word>(?:双肺[上下]叶)?胸膜下|双肺[上下]叶)为著', say: '，{word}为著', follows: true}

en:
  words:
    PART: '(?:(?:the )?subpleural region of )?(?:(?:the )?(?:upper|middle|lower)(?: and lower)? lobes? of )?(?:both lungs|the (?:left|right) lung)|(?:the )?lingula|the (?:left|right) (?:(?:upper|lower) lung|lung (?:base|apex))|both lung bases'
    # No verb, denial or hedge may hide inside a list or a site.
    WORD: '(?!(?:is|are|seen|shows?|no|not|with|without|in|there|may|possibl\w+|but|noted|present|identified)\b)[a-z-]+'
    LIST: '<WORD>(?:,? <WORD>)*?'
    SITE: '(?:the|both) (?:[a-z,]+ ){0,40}?(?:lungs?|lingula|bases?|apex)'
    BE: '(?:is|are|appears?|remains?)'
    SEEN: '(?:<BE> )?(?:seen|present|identified|noted|demonstrated|visualized|evident)'
    MARGIN: '(?:,? with (?:(?P<margin>blurred|indistinct|ill-defined)|clear) margins(?: and (?:\w+ ){1,2}density)?|,? with (?:\w+ ){1,2}density(?: and \w+ margins)?)?'
    HEART: '(?:the )?(?:heart(?: size)?|cardiac (?:silhouette|size|contours?)|cardio ?mediastinal (?:silhouette|contours?))'
    NORMAL: '(?:normal|within normal limits|unremarkable|not enlarged)(?: (?:in|for) (?:size|contour|appearance|configuration)(?: and \w+)?)?'
    NONE: '(?:no|without)(?: (?:definite|visible|radiographic))?(?: (?:evidence|findings|signs) (?:of|for))?'
  pieces: '(?=[,;]| with | and (?:the|no|there|lungs) )'
  opening: '^[,; ]*(?:and )?'
  separators: ',? (?:and|or) |, '
  trim:
    - ['\b(?:superior|anterior|posterior|apical posterior)(?: basal)? (?:segment|part) of (?:the )?', '']
    - ['\b(?:an?|small|large|larger|tiny|mild|moderate|severe|minimal|trace|stable|faint|two|focal|localized|diffuse|curved|irregular|round(?:ed)?|dense|subsegmental)\b ?', '']
    - ['\b(?:left|right|bilateral)(?:[ -]sided)? (?=pleural|pneumothorax)', '']
    - ['(patchy|linear|reticular|ground-glass)$', '\1 opacity']
    - [pleural effusions, pleural effusion]
    - ['subpleural (?:line|linear) ', 'linear ']
  site: '(?:<PART>)(?:(?:, |,? and )(?:<PART>))*'
  item: '(?:multiple )?(?:patchy )?(?:subpleural )?(?:patchy )?(?:(?:(?:ground-glass|reticular|linear|streaky|airspace) )?opacit(?:y|ies)|consolidation|(?:ground-glass )?nodules?|mass|infiltrates?)|atelectasis|pneumonia|pleural (?:effusion|thickening)|pneumothorax|pulmonary edema|emphysema|hiatal hernia'
  denied_item: '(?:focal )?(?:(?:airspace|alveolar) )?(?:consolidations?|infiltrates?)|focal airspace (?:disease|opacity)|(?:pleural )?effusions?|pneumothorax|pulmonary (?:edema|nodules?|mass(?:es)?)|pneumonia|(?:active )?tuberculosis|ground-glass opacity'
  frames:
    - {match: 'the markings of both lungs are (?P<word>increased|normal)', say: 'the markings of both lungs are {word}'}
    - {match: 'no abnormal density (?:<SEEN> )?in both lungs', say: no abnormal density is seen in either lung}
    - {match: 'no abnormal density (?:<SEEN> )?in (?:the|both) pleural cavities', say: no pleural effusion is seen}
    - {match: '(?:a )?(?:(?:curved|band of|liquid|low-density) )+opacit\w+ <SEEN> in the (?:left |right )?pleural cavit\w+', say: there is a pleural effusion}
    - {match: '(?:the |both )?lungs <BE> (?:\w+ \w+ed and )?clear(?: bilaterally)?|clear lungs', say: the lungs are clear}
    - {match: '(?:the )?lungs <BE> clear,? <NONE> (?P<denied><LIST>)', say: 'the lungs are clear, with no {denied}'}
    - {match: '(?:the )?lungs <BE> (?:clear|free) of (?P<denied><LIST>)', say: 'the lungs are free of {denied}'}
    - {match: '<HEART>(?:,? <LIST>)? <BE> (?:both )?<NORMAL>|<HEART> <NORMAL>|normal <HEART>(?: and <LIST>)?', say: the heart size is normal}
    - {match: '<HEART> <BE> (?:\w+ly )?(?:enlarged|large)|(?:there is )?(?:(?:stable|mild|moderate|severe) )*cardiomegaly(?: <SEEN>)?', say: the heart is enlarged}
    - {match: 'there <BE> <NONE> (?P<denied><LIST>)(?: <SEEN>)?', say: 'there is no {denied}'}
    - {match: '<NONE> (?P<denied><LIST>)(?: <SEEN>)?', say: 'there is no {denied}'}
    - {match: '(?P<items><LIST>) <SEEN> in (?P<site><SITE>)<MARGIN>', say: '{items} {be} seen in {site}{margin}'}
    - {match: '(?P<items><LIST>)<MARGIN> <SEEN> in (?P<site><SITE>)', say: '{items} {be} seen in {site}{margin}'}
    - {match: '(?:there <BE> )?(?P<items><LIST>) in (?P<site><SITE>)<MARGIN>', say: '{items} {be} seen in {site}{margin}'}
    - {match: '(?P<site><SITE>) (?:shows?|<BE> seen as) (?P<items><LIST>)<MARGIN>', say: '{items} {be} seen in {site}{margin}'}
    - {match: 'there <BE> (?P<items><LIST>)', say: 'there {be} {items}'}
    - {match: '(?P<items><LIST>) <BE> <SEEN>', say: '{items} {be} seen'}
    - {match: 'the margins? <BE> (?:blurred|fuzzy)|(?:with )?blurred margins', say: ', with blurred margins', follows: true}
    - {match: 'the margins? <BE> (?:unclear|indistinct)|(?:with )?indistinct margins', say: ', with indistinct margins', follows: true}
