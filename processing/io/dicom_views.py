"""Which view a radiograph's tags name."""

import re
from typing import Any

from m3fm.errors import NOT_A_CHEST

from ..messages import Message
from .dicom_tags import directions, is_ct, text

NOT_FRONTAL = Message(
    "{0} that the model reads: {1} view, and it is validated on frontal ones only",
    "不是模型可读取的胸部X线片：此为{1}片，而模型仅在正位片上经过验证",
)
LATERAL, OBLIQUE = Message("a lateral", "侧位"), Message("an oblique", "斜位")
DECUBITUS, LORDOTIC = Message("a decubitus", "侧卧位"), Message("a lordotic", "前弓位")
AP, PA, FRONTAL = "AP", "PA", "frontal"

# SNOMED CT's codes in DICOM's context groups 4010 (views) and 20 (postures), and their older forms.
CODES = {
    AP: "399348003 R-10206",
    PA: "272479007 R-40888 R-10214",
    FRONTAL: "399033003 R-10202",
    LATERAL: "399067008 399173006 399198007 399352003 399260004 30730003"
    " R-102CD R-10236 R-10232 R-10228 R-10224 G-A145",
    OBLIQUE: "399182000 399135007 399356000 399006002 399038007 399184004 399236003 399312000 399059000 399160007"
    " 260427002 R-102C1 R-10220 R-40985 R-10218 R-10212 R-10210 R-10238 R-10234 R-10208 R-10216 R-10204 R-40783",
    DECUBITUS: "32185000 102536004 102535000 F-10318 F-10319 F-10317",
    LORDOTIC: "260450008 R-40799",
}
VIEW_OF_CODE = {code: view for view, codes in CODES.items() for code in codes.split()}
WORDS = {
    DECUBITUS: r"RLD|LLD|DECUB|LAT\w*\W+DECUB\w*|(?<!DORSAL )DECUBITUS(?! DORSAL)|侧卧",
    OBLIQUE: r"RLO|LLO|[RL][AP]O|OBL|OBLIQUE|斜位",
    LORDOTIC: r"LORDOTIC|前弓",
    LATERAL: r"LL|RL|LAT|LATERALE?|SEITLICH|PROFIL|PERFIL|侧位",
    AP: r"AP|ANTERO\W?POSTERIOR|前后位",
    PA: r"PA|POSTERO\W?ANTERIOR|后前位",
    FRONTAL: r"FRONTAL|正",
}
PATTERNS = {view: re.compile(rf"(?<![A-Z])(?:{words})(?![A-Z])") for view, words in WORDS.items()}
SEVERAL = re.compile(r"\b(AND|WITH|VIEWS)\b|[&+/及和加]|正[侧斜]")


def _views_in(words: str) -> list[str]:
    """Nothing, if the words name a whole examination, as in "PA and lateral". An "AP decubitus" is one view."""
    views = [view for view, pattern in PATTERNS.items() if pattern.search(words)]
    is_frontal = bool({AP, PA, FRONTAL} & set(views))
    is_tilted = bool({DECUBITUS, OBLIQUE, LORDOTIC} & set(views))
    is_several = SEVERAL.search(words) if is_tilted else LATERAL in views
    return [] if is_frontal and is_several else views


def _coded_views(items: Any) -> list[str]:
    """Of a code sequence, and the modifiers within it."""
    views: list[str] = []
    for item in items or ():
        code = text(item, "CodeValue")
        views += [VIEW_OF_CODE[code]] if code in VIEW_OF_CODE else _views_in(text(item, "CodeMeaning"))
        for keyword in ("ViewModifierCodeSequence", "PatientOrientationModifierCodeSequence"):
            views += _coded_views(item.get(keyword))
    return views


def _named_views(header: Any) -> list[str]:
    """A series' description may be that of the whole examination, so it never turns a stated PA into a lateral."""
    views = _views_in(text(header, "ViewPosition")) + _coded_views(header.get("ViewCodeSequence"))
    described = _views_in(text(header, "SeriesDescription"))
    views += [view for view in described if not views or view in (DECUBITUS, LORDOTIC)]
    return views + [view for view in _coded_views(header.get("PatientOrientationCodeSequence")) if view == DECUBITUS]


def not_frontal(header: Any) -> Message | None:
    """Why the model may not read the radiograph, if its tags name another view than a frontal one."""
    if is_ct(header):
        return None
    views = _named_views(header) or [LATERAL] * bool({"A", "P"} & set(directions(header) or ()))
    other = next((view for view in views if view not in (AP, PA, FRONTAL)), None)
    return NOT_FRONTAL.format(NOT_A_CHEST, other) if other else None


def is_ap(header: Any) -> bool | None:
    """None unless the tags name exactly one of AP and PA."""
    named = set() if is_ct(header) else {AP, PA} & set(_named_views(header))
    return named == {AP} if len(named) == 1 else None
