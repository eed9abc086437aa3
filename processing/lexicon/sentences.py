"""Cut a report into plain sentences, however it is set out: as prose, a list or a form (model-written)."""

import re
import unicodedata
from collections.abc import Iterator

from ..script import HAN, simplified

_ASIDE_HEADING = (
    r"\b(?:(?:clinical |relevant )?(?:indications?|history|information|details|question)|comparisons?|technique"
    r"|reason for (?:the )?\w+)|临床(?:诊断|资料|信息)|(?:简要)?病史|主诉|检查(?:目的|方法|名称|项目)"
)
_OWN_HEADING = r"\b(?:findings?|impression|conclusions?|report)|所见|表现|意见|印象|结论|影像学?诊断"
# Why a study was asked for is not what it shows. That section runs up to the findings, or else for one sentence.
_ASIDE = re.compile(rf"(?:{_ASIDE_HEADING}) ?:(?:[^!]{{0,600}}?(?=(?:{_OWN_HEADING}) ?:)|\s*[^.。!\n]*)", re.IGNORECASE)
_ITEM_MARK = re.compile(
    r"^[ \t]*[-*·–][ \t]*(?=\w)|[•●▪]|\(\d\d?\)|(?<![^\s:;,。])\(?(?:[a-h]\)|[一二三四五六七八九]、)"
    r"|(?<![^\s:;,。])\d\d?(?:[)、]|\.(?=\s*[^\d\s]))(?!\d)",
    re.MULTILINE,
)
_DENIED_LIST = re.compile(r"(?:negative for|no evidence of|未见) ?:\s*?(?:\n[ \t]*[-*•].*)+", re.IGNORECASE)
_CIRCLED_NUMBER = re.compile("[①-⑳]")

_OPEN_END = re.compile(
    r"(?:[,:/-]|\b(?:and|or|nor|no|not|of|the|an?|with|without|in|is|are|for|to|be|pleural|pulmonary|focal|acute))$",
    re.IGNORECASE,
)
_OPEN_START = re.compile(r"(?:and|or|nor|of|is|are|has|have|seen|identified)\b", re.IGNORECASE)
_HEADING = re.compile(r"[\w /]{1,30}:")
_SHORTEST_WRAPPED_LINE = 40  # characters

_ANSWERS = r"no|none|nil|negative|absent|yes|present|positive|normal"
_REWRITES = {
    "en": (
        (r"\b(vs|approx|dr|e\.g|i\.e|rt|lt|neg|bilat)\.", r"\1"),
        (r"n't\b", " not"),
        (r"\bw/o\b", "without"),
        (r"\bw/", "with "),
        (r"\br/o\b", "rule out"),
        (r"\bc/w\b", "consistent with"),
        (r"\bh/o\b", "history of"),
        (r"\bb/l\b", "bilateral"),
        (r"\bs/p\b", "after"),
        (r"\bn/a\b", "not assessed"),
        (r"\( ?- ?\)|(?<!\w)-ve\b|(?<=:) ?[-0n](?= *(?:[.,;\n]|$))", " negative"),
        (rf" ?[?=–-] ?(?=(?:{_ANSWERS}) *(?:[.,;\n]|$))", ": "),
        (rf"(: ?(?:{_ANSWERS})) +(?=[a-z ]{{1,30}}:)", r"\1; "),
        (r"(?<!\w)\?(?= ?\w)", "possible "),
        (r"(?<=\w)\?", " uncertain;"),
        (r" [-–—=]+ |—|\.{3,} ?(?=\w)", ": "),
    ),
    "zh": (
        (r"\( ?- ?\)|(?<=:) ?[-否](?= *(?:[。,;\n]|$))", "阴性"),
        (r"\?", "待排;"),
        (rf"(?<=[无有性见常]) +(?={HAN.pattern}{{1,8}}:)|(?<={HAN.pattern})(?<![见无]) +(?=[左右双两心])", ";"),
    ),
}
_COMPILED = {lang: [(re.compile(old), new) for old, new in rules] for lang, rules in _REWRITES.items()}
_SENTENCE_END = {"en": re.compile(r"\.(?!\d)|(?<!\d)\.|[!?。\n]"), "zh": re.compile(r"\.(?!\d)|[。!\n]")}


def sentences(text: str, lang: str) -> Iterator[str]:
    """The sentences that speak of the study, each as `plain` gives it."""
    text = unicodedata.normalize("NFKC", _CIRCLED_NUMBER.sub("\n\n", text))
    text = _DENIED_LIST.sub(lambda found: re.sub(r"\s*\n[ \t]*[-*•]", " /", found[0]), simplified(text))
    text = _ITEM_MARK.sub("\n\n", _ASIDE.sub("\n\n", text))
    text = _unwrapped(text.splitlines(), lang).lower()
    for pattern, replacement in _COMPILED[lang]:
        text = pattern.sub(replacement, text)
    return filter(None, (plain(sentence, lang) for sentence in _SENTENCE_END[lang].split(text)))


def plain(text: str, lang: str) -> str:
    """The form in which terms are matched."""
    text = simplified(unicodedata.normalize("NFKC", text).lower())
    if lang == "zh":
        return re.sub(r"[\s()\[\]【】]", "", text.replace("/", "或"))
    return " ".join(re.sub(r"[-‐–()\[\]]", " ", text).replace("/", " or ").replace(":", " : ").split())


def _unwrapped(lines: list[str], lang: str) -> str:
    """The lines, joined again where one broke off in mid-sentence. A form's heading with no answer is dropped."""
    lines = [line.strip() for line in lines]
    parts = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if _HEADING.fullmatch(line) and (not following or _HEADING.match(following)):
            continue
        parts += [line, " " if following and _runs_on(line, following, lang) else "\n"]
    return "".join(parts)


def _runs_on(line: str, following: str, lang: str) -> bool:
    if lang == "zh":
        return line.endswith((":", "、"))
    if _HEADING.match(following):
        return False
    if _OPEN_END.search(line[-12:]) or _OPEN_START.match(following):
        return True
    starts_anew = following[0].isupper() and not following.partition(" ")[0].isupper()
    return len(line) >= _SHORTEST_WRAPPED_LINE and not starts_anew
