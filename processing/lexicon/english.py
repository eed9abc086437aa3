"""The English wording that is no single finding's (model-written). `vocabulary` explains the tags.

Text is in lower case, with hyphens as spaces. A term matches whole words, and the first that fits wins.
"""

from .language_terms import LanguageTerms

WORDS = {
    "IS": r"(?: (?:is|are|was|were|appears?|remains?|seems?|looks?|has been|have been|to be|again|still|now|:)){0,4}",
    "DEGREE": r"(?: (?:\w+ly|mild|moderate|borderline|minimal|slight|somewhat|stable(?: and)?|to|but|very"
    r"|otherwise|xxxx)){0,4}",
    "HEART": r"(?:heart|cardiac|cardio ?(?:mediastinal|pericardial))"
    r"(?: (?:size|silhouettes?|shadow|contours?|outline))?",
    "LUNGS": r"(?: (?:of|in) (?:both|the)(?: left| right)? lungs?(?: fields?)?)?",
    "MARKINGS": r"(?:(?:lung|pulmonary|bronchovascular|interstitial) ){0,3}(?:markings|textures?)",
    "SHADOW": r"(?: (?:density|shadows?|areas?|opacit\w+)){0,3}",
    "NEAR": r"overl\w+|over|adjacent to|next to|near|behind|beside|along|between|above|against|obscur\w+|silhouetting"
    r"|abut\w*|invad\w+|invasion of|encas\w+|extend\w+ (?:in)?to|contact\w*|compress\w+|displac(?:es|ing)|erod\w+",
    "LANDMARK": r"ribs?|heart|aorta|spine|mediastinum|hil(?:um|a)|\w*diaphragms?|clavicles?|fissure|chest wall|pleura"
    r"|trachea|bronchus|scapula|artery|vertebra\w*",
    "CHANGE": r"changed?|changes(?= in| since|$)|increase|decrease|reduction|progression|regression|improvement"
    r"|worsening|growth|resolution|clearing|difference|alteration"
    r"|enlargement(?= of (?:\w+ ){0,5}(?:nodul|mass|effusion|pneumoth))",
    "MUCH": r"\w+ly|significant|interval|appreciable|substantial|definite|further|major|obvious|real|apparent|gross"
    r"|evidence of|measurable|convincing|notable|any|been|shown|xxxx",
    "SEEN": r"seen|present|identified|visuali[sz]ed|visible|evident|(?:re)?demonstrated|appreciated|apparent|detected"
    r"|noted|observed|found|shown|confirmed|suspected|discernible|appreciable",
    "EARLIER": r"previously|before|(?:on|in|at) (?:the )?(?:prior|previous|earlier|last|old|comparison)",
}
CHEST = r"pleura|lung|pulmon|pneumo|thora|hiat|diaphragm|atelecta|(?:upper|middle|lower) (?:lobe|zone)"

STATEMENT = r"(?: (?:is|are|was|were|appears?|remains?|:) .*| enlarged| increased| thickened| prominent)$"

IDIOMS = (
    ("lucency", r"(?:the )?density of(?: \w+){1,9} reduced"),
    # Wording that only looks like a cue or a finding
    ("still", r"(?:no|not|without)(?: (?:<MUCH>)){0,4} (?:<CHANGE>)(?: or (?:<CHANGE>))?"),
    ("still", r"(?:no|without)(?: \w+){1,3} in (?:the )?(?:size|appearance|extent|degree|volume|severity|number)"),
    ("still", r"neither(?=(?: \w+){1,12} (?:has|have) (?:changed|grown|improved|resolved))"),
    ("still", r"not (?:\w+ly |yet )?(?:changed|improved|decreased|resolved|cleared|grown|progressed|worsened)"),
    (
        "still",
        r"(?:partial|incomplete|near|nearly|partially|partly|incompletely|almost|largely|mostly|some|slight|further)"
        r"(?: complete\w*| total\w*| entirely| fully)?(?: interval)? (?:resol\w+|clear(?:ed|ing|ance))",
    ),
    ("still", r"(?:not|no) (?:\w+ly )?(?:<SEEN>) (?:<EARLIER>)|not previously (?:<SEEN>)|no (?:larger|smaller|worse)"),
    ("skip", r"(?:ensure|document|confirm|assess|until|for|verify)(?: \w+){0,2}? (?:resolution|clearing|clearance)"),
    (
        "skip",
        r"(?:without|no|not|with and without)(?: (?:iv|intravenous|oral|the use of|administration of)){0,2} contrast",
    ),
    (
        "skip",
        r"(?:no|without) (?:\w+ )?(?:priors?|previous|comparisons?|old)(?= (?:stud|exam|film|imag|radiog|is|are|av)|$)",
    ),
    (
        "skip",
        r"(?:can ?not|could not) be cleared|not only|no doubt|whether or not|not (?:uniform|well \w+|as well \w+)",
    ),
    ("skip", r"(?:enhance\w+|calcifi\w+|nipple|breast|companion) shadows?|mass effect|(?:bone|bony|mineral) density"),
    ("skip", r"(?:soft tissue|marrow|peripheral|wall|subcutaneous|leg) o?edema|(?:part |sub ?|non ?|semi ?)solid"),
    ("skip", r"solid(?= (?:\w+ ){0,2}(?:nodule|mass|component|organ))|(?:uneven|uniform|homogeneous) density"),
    ("skip", r"pleural (?:line|margin)s?|the (?:\w+ )?(?:density|lesion)(?= (?:was|is|of))|cystic fibrosis"),
    ("skip", r"(?:clear|sharp|smooth) (?:margin|border|edge|boundar)\w*|(?:spinal|vocal) cords?|non ?cavita\w+"),
    ("skip", r"(?:breast|colon|renal|thyroid|gastric|o?esophageal|pancreatic|liver)(?: cell)? (?:cancer|carcinoma)"),
    ("skip", r"(?:<NEAR>)(?: \w+){0,5}? (?:<LANDMARK>)"),
    ("skip", r"(?:air|gas|liquid)(?: and)? (?:fluid|liquid|gas) (?:level|plane)s?|non ?tubercul\w+"),
    ("skip", r"(?:demarcation with|boundary between)(?: \w+){1,8} unclear"),
    ("skip", r"shadows?(?= (?:\w+ ){0,9}(?:prominent|dominant))"),
    ("bones", r"(?:vertebral(?: body)?|[tl]\d\d?) collapse|collapsed?(?: of)?(?: \w+){0,3} vertebra\w*"),
    ("at:effusion", r"(?:thoracic|chest|pleural) cavit(?:y|ies)"),
    ("at:vessels", r"(?:pulmonary )?vascular (?:engorgement|prominence)(?=<IS> (?:within|normal))"),
    # Several things at once
    ("maybe cardiomegaly", r"<HEART><IS> (?:may be|possibly)<DEGREE> enlarged"),
    ("maybe increased_markings", r"<MARKINGS><LUNGS><IS> (?:may be|possibly)<DEGREE> increased"),
    ("clear", r"lungs?(?: fields?)?<IS><DEGREE>(?: (?:well )?\w+ed (?:and|but))?<DEGREE> (?:clear(?! of)|normal$)"),
    ("clear", r"(?:clear|normal) (?:both )?lungs?(?! volume| marking)"),
    ("linear_opacity subpleural lung", r"subpleural lines?"),
    ("fibrosis nodule", r"fibro ?nodular"),
    ("reticular nodule", r"reticulo ?nodular"),
    ("ground_glass nodule", r"[pm]?ggns?"),
    ("effusion pneumothorax", r"(?:hydro|ha?emo|pyo) ?pneumothorax|pleural air or fluid|pleural fluid or air"),
    ("effusion pericardium", r"(?:pleural (?:and|or) pericardial|pericardial (?:and|or) pleural) (?:effusion|fluid)s?"),
    ("at:cardiomegaly at:mediastinum", r"cardio ?mediastinal(?!(?: \w+)?<IS><DEGREE> enlarge)"),
    ("gas", r"(?:(?:gas|air) density|translucent|(?:hyper|radio)?lucen\w+)<SHADOW>"),
    ("left_lung right_lung lower_lobe lung", r"bibas(?:al|ilar)|(?:the |lung )bases"),
    ("left_lung right_lung upper_lobe lung", r"biapical(?! thickening| cap)"),
    ("left_lung right_lung", r"both|bilateral(?:ly)?|bilat"),
    ("left_lung upper_lobe lung", r"lingula\w*|lu[lz]"),
    ("left_lung middle_lobe lung", r"lmz"),
    ("left_lung lower_lobe lung", r"ll[lz]"),
    ("right_lung upper_lobe lung", r"ru[lz]"),
    ("right_lung middle_lobe lung", r"rm[lz]"),
    ("right_lung lower_lobe lung", r"rl[lz]"),
    ("opacity patchy", r"patch\w*|lamell\w+|flak\w+|sheets?|pieces?"),
)

OTHER_WORDS = (
    # Cues
    ("maybe_after", r"(?:can ?not|could not|not|difficult to)(?: \w+ly)?(?: be)?(?: \w+ly)? (?:excluded|ruled out)"),
    ("maybe_after", r"(?:should|must|needs? to|to) be (?:excluded|ruled out|considered)|may be present"),
    (
        "maybe_after",
        r"(?:is|are) (?:also )?(?:possible|less likely|suspected|questioned|a (?:possibility|consideration))",
    ),
    ("maybe_after", r"(?:is|are|remains?) in the differential|would be a consideration"),
    ("maybe_after", r"(?:possible|suspected|questionable|equivocal|indeterminate|uncertain)$"),
    (
        "maybe",
        r"(?:can ?not|could not|does not|do not|difficult to|unable to|not possible to|impossible to)(?: \w+ly)?"
        r" (?:exclude|rule out)|rule out|to exclude",
    ),
    ("maybe", r"possibl[ey]|may|might|could|question(?:able)?|suspect(?:ed)?|suspicion|equivocal|differential|query"),
    ("maybe", r"(?:suspicious|concerning|concern|worrisome|correlat\w+(?: \w+)?) for"),
    ("aside_after", r"(?:not|can ?not be|could not be) (?:assessed|evaluated)|_{2,}"),
    ("aside", r"(?:evaluat\w+|assess\w*|screen\w*|sensitiv\w+|look\w*|monitor\w*|risk) for"),
    ("aside", r"(?:if|whether)(?: there (?:is|are))?"),
    ("aside", r"^(?:(?:the|patient|has|with|an?|known|past|prior|remote|clinical) ){0,4}(?:history|hx) of"),
    ("normal", r"not (?:\w+ly )?(?:large|enlarged|increased|widened|dilated|thickened)|non ?enlarged"),
    ("no_after", r"not (?:\w+ly )?(?:be |been )?(?:<SEEN>)|no longer(?: \w+ly)? (?:<SEEN>)|(?:is|are) unlikely"),
    ("no_after", r"(?:has|have)(?: been| since| now){0,3} (?:resolved|cleared|removed)|not recurred"),
    ("no_after", r"not (?:thought |felt |considered )?(?:likely|favou?red|suggested|supported)$"),
    (
        "no_after",
        r"(?:is|are) not (?:a feature|there|the cause)|(?:is|are) not$|not (?:re ?)?(?:accumulated|developed)",
    ),
    ("gone", r"(?:resolution|removal|clearing|clearance|evacuation|disappearance|resection|excision) of"),
    (
        "no",
        r"(?:free|clear|absence|lack|devoid) (?:of|from)|(?:negative|neg) for|nothing|rather than|instead of|no longer",
    ),
    (
        "no",
        r"mimic(?:s|king)?|simulat\w+|lacks|argues? against"
        r"|(?:not |un)associated with|(?:insufficient|little) evidence",
    ),
    ("no", r"(?:not|fails? to|failed to) (?:show|demonstrate|reveal|have|see|identify)"),
    ("no_either", r"resolved|cleared|removed|disappeared|gone|evacuated|absent|negative|neg|none|nil|unlikely"),
    ("no_either", r"ruled out|excluded|resected|excised|drained|(?:resolution|removal|no|false)$"),
    ("no", r"no|not|without|neither"),
    ("normal", r"normal(?:ly)?|unremarkable|clear|patent|patency|open|intact|symmetr\w+|cent(?:er|r)ed|midline|wnl"),
    ("normal", r"in the (?:middle|cent(?:er|re))$"),
    # What parts a clause
    ("stop", r"but|however|although|though|except|apart from|aside from|other than|besides|whereas|while|despite|yet"),
    ("stop", r"and(?= (?:the(?! (?:left|right|upper|middle|lower|lingu|subpl|dorsal|tongue))|there|an?|no)\b)"),
    ("stop", r"impression|only|just|because|given|(?<!that )there (?:is|are|remains?)"),
    ("answer", r":"),
    ("suggest", r"suggest\w*|(?:consistent|compatible|in keeping) with|represent\w*|reflect\w*|likely|probabl[ey]"),
    ("suggest", r"indicat\w+|(?:typical|characteristic|diagnostic|suspicious) of|such as"),
    ("or", r"or|nor|versus|vs"),
    ("with", r"with|due to|secondary to|causing|caused by|after|following|leaving|revealing|in the setting of"),
    ("and", r"and|as well as"),
    ("shows", r"shows?|showed|demonstrates|reveals?|revealed|confirms|has(?= an?\b)"),
    ("verb", r"is|are|was|were|seen|noted|has|have|had|appears?|identified|present"),
    ("still", r"stable|unchanged|persist\w*|remain(?:s|ing)?|residual|new|continued|ongoing|development|developing"),
    ("still", r"worse\w*|improv\w+|increas\w+|decreas\w+|resolving"),
    ("detail", r"small|mild|moderate|large|minimal|tiny|trace|severe|extensive|\d+ ?[cm]m"),
    ("skip", r"(?:evidence|signs?|trace|recurrence|residue|remnant|return|visuali[sz]ation|reaccumulation) of"),
    ("overall", r"(?:acute|active) (?:cardiopulmonary )?(?:changes?|findings?|process|disease)"),
    ("in_the", r"(?:within|in|inside|from|around|of) th(?:e|is)(?! (?:\w+ ){0,8}?(?:for|to|as|that|study|exam\w*)\b)"),
    ("inside", r"(?:with)?in (?:it|them)|inside"),
    # Other organs, and what may be wrong with an organ
    ("elsewhere", r"abdom\w+|quadrant|stomach|gastric|o?esophag\w+|liver|hepat\w+|sple(?:en|nic)|kidneys?|renal"),
    ("elsewhere", r"adrenals?|thyroid\w*|pancrea\w+|gall ?bladder|bowel|colon\w*|pelvi[cs]|peritone\w+|brain|cerebral"),
    (
        "elsewhere",
        r"joints?|shoulders?|glenohumeral|knee|elbow|arm|inguinal|umbilical|ventral|myocardi\w+|atri(?:al|um)",
    ),
    ("elsewhere", r"mesenter\w+|oment\w+|retroperiton\w+|ovar\w+|uter\w+|prostat\w+|bladder|biliary|duoden\w+"),
    (
        "elsewhere",
        r"intra ?(?:hepatic|abdominal|peritoneal|cranial)|peri(?:hepatic|portal|nephric)"
        r"|goit(?:er|re)|laryn\w+|hip|muscles?",
    ),
    ("at:", r"pleurisy|pleural (?:adhesions?|changes?)"),
    ("abnormal", r"abnormalit\w+|enlarge\w+|widen\w+|dilat\w+|thicken\w+|shift\w*|deviat\w+|narrow\w+|truncated"),
    ("abnormal", r"destruction|deformit\w+|asymmetr\w+|tortu\w+|ecta[st]\w+|elevat\w+|flatten\w+|calcifi\w+|defect"),
    ("lung", r"lungs?|pulmonary|air ?space|(?:peri|infra|supra)hilar|retrocardiac"),
)

ENGLISH = LanguageTerms(WORDS, CHEST, STATEMENT, IDIOMS, OTHER_WORDS)
