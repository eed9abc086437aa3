"""What a report says besides lung findings: stock clauses, prior studies, measurements, history (model-written)."""

import re
from collections.abc import Collection

LANGUAGES = ("en", "zh")


def _patterns(en: str, zh: str) -> dict[str, re.Pattern[str]]:
    return {"en": re.compile(rf"\b(?:{en})", re.IGNORECASE), "zh": re.compile(zh, re.IGNORECASE)}


_SECTION_HEADING = re.compile(r"(?:\b(?:findings|impression)|影像所见|诊断意见)\s*[:：]", re.IGNORECASE)
_CLAUSE_BREAK = re.compile(rf"[,;，；。]|\.(?!\d)|\sand\s(?=no\s)|{_SECTION_HEADING.pattern}", re.IGNORECASE)
_OUTSIDE_LUNGS = _patterns(
    r"thorax|chest wall|(?:cardio)?mediastin|heart|cardi(?:ac|omegaly|othoracic)|pericardi|lymph|adenopath"
    r"|trachea|airway|(?:thoracic|chest|pleural) (?:cavit|space|fluid|thickening)|effusion|pneumothora"
    r"|bon[ey]|osseous|spine|(?:hil(?:um|a|ar)|lung doors?)\b.{0,40}\b(?:not (?:en)?large|small|normal)"
    r"|bronch(?:i|us|ial|ioles)\b.{0,60}\b(?:clear|paten|open|smooth)",
    "胸廓|胸壁|纵[隔膈]|心[影脏包胸]|淋巴结|通畅|气管居中|胸腔|气胸|胸膜增厚|肋膈角|肺门影?不大|骨",
)
_PRIOR = _patterns(
    r"prior\b|previous|compar(?:ed|ison)|interval\b|unchanged|stable|again\b|persist|re-?demonstrat|no longer"
    r"|new(?:ly)?\b|improv|worsen|resol(?:ved|ving|ution of)|since\b|(?:no|without) (?:\w+ )?change\b"
    r"|(?:last|earlier) (?:exam|stud|film|scan)",
    "较前|同前|前片|旧片|上次|前次|对比(?!剂)|相比|复查(?:示|见)|新[发增见]|好转|进展|吸收|仍[可见有]|[无见](?:明显)?变化",
)
_AMOUNT = r"\d\s?-?(?:[cm]m|ml|cc|hu)(?![a-z])|\d\s?%"
_RATIO = r"(?:cardiothoracic ratio|ctr)\b[a-z :=]{0,20}\d"
_QUANTITY = re.compile(
    r"(?<![\d.])(\d{1,6}(?:\.\d{1,6})?)\s?-?(?:([cm]m|ml|cc|hu)(?![a-z])|(%|[厘毫]米))?", re.IGNORECASE
)
_MILLIMETRES = {"mm": 1, "cm": 10, "毫米": 1, "厘米": 10}
_MEASUREMENT = _patterns(
    rf"(?:centi|milli)met(?:er|re)|measur(?:es|ing|ed)\b|{_RATIO}|\w{{0,8}}(?:{_AMOUNT})",
    rf"{_AMOUNT}|[厘毫]米|毫升|公分|(?:直径|大小|ct值|心胸比[例率]?)[约为]*\s?\d",
)
_HISTORY = _patterns(
    r"history|known\b|status post|s/p\b|post-?(?:op|surg)|(?:years?|yr)[ -]old|patient|smok(?:er|ing)"
    r"|complain|present(?:s|ed|ing) with|fever|cough|dyspno?ea|chest pain|shortness of breath",
    r"病史|既往|术后|患者|病人|主诉|已知|吸烟|发热|咳嗽|胸痛|气短|治疗后|\d\s?岁",
)


def check_language(lang: str) -> None:
    if lang not in LANGUAGES:
        raise ValueError(f"the lexicon does not read {lang!r}; it reads {', '.join(LANGUAGES)}")


def _found(patterns: dict[str, re.Pattern[str]], text: str, lang: str) -> bool:
    check_language(lang)
    return patterns[lang].search(text) is not None


def lung_clauses(text: str, lang: str) -> str:
    """The report without its clauses on the chest wall, heart, mediastinum, nodes, airways and pleural space."""
    check_language(lang)
    clauses = (clause.strip() for clause in _CLAUSE_BREAK.split(text))
    return ("，" if lang == "zh" else ", ").join(c for c in clauses if c and not _OUTSIDE_LUNGS[lang].search(c))


def mentions_prior(text: str, lang: str) -> bool:
    """Whether the report refers to an earlier study, or to change since one."""
    return _found(_PRIOR, text, lang)


def mentions_measurement(text: str, lang: str) -> bool:
    """Whether the report gives a size, volume, share or attenuation."""
    return _found(_MEASUREMENT, text, lang)


def measures_only(text: str, millimetres: Collection[float], shares: Collection[float]) -> bool:
    """Whether the report gives measurements, and each is one of these, to as many digits as it is written with."""
    agreed = []
    for match in _QUANTITY.finditer(text):
        number, unit = match[1], (match[2] or match[3] or "").lower()
        if unit in _MILLIMETRES:
            known = [size / _MILLIMETRES[unit] for size in millimetres]
        elif unit == "%":
            known = [100 * share for share in shares]
        elif unit or "." in number or text.startswith(("x", "×"), match.end()):
            known = [] if unit else list(shares)
        else:  # an item's number, or the 19 of COVID-19
            continue
        half_digit = 0.5 * 10 ** -len(number.partition(".")[2])
        agreed.append(any(abs(float(number) - value) <= half_digit + 1e-9 for value in known))
    return bool(agreed) and all(agreed)


def sections(text: str) -> list[str]:
    """A report's findings and its impression, without their headings; or the whole of one that has no headings."""
    return [section for section in _SECTION_HEADING.split(text) if section.strip()]


def mentions_history(text: str, lang: str) -> bool:
    """Whether the report speaks of the patient's age, symptoms or past."""
    return _found(_HISTORY, text, lang)
