"""Lists and lung sites in English and Chinese, for composed and cleaned reports."""

import re
from collections.abc import Collection, Sequence
from importlib.resources import files
from typing import Any

import yaml

_LEVELS = {"upper_lobe": ("upper", "上"), "middle_lobe": ("middle", "中"), "lower_lobe": ("lower", "下")}
_SIDES = {
    (True, True): ("both", "双"),
    (True, False): ("the left", "左"),
    (False, True): ("the right", "右"),
    (False, False): ("the", ""),
}
_CONJUNCTIONS = {"en": {"and": " and ", "or": " or "}, "zh": {"and": "及", "or": "或"}}


def read_wording(name: str) -> dict[str, Any]:
    """One of the YAML files of wording that lie beside this module."""
    return yaml.safe_load(files(__package__).joinpath(name).read_text("utf-8"))


def join(items: Sequence[str], lang: str, conjunction: str = "and") -> str:
    """Write "A, B and C" or "A、B及C"; a list of opacities shares its noun."""
    if all(re.search("(glass|reticular|linear|patchy) opacities$", item) for item in items):
        items = [*(item.removesuffix(" opacities") for item in items[:-1]), items[-1]]
    head = (", " if lang == "en" else "、").join(items[:-1])
    return head + _CONJUNCTIONS[lang][conjunction] + items[-1] if head else items[-1]


def site(qualifiers: Collection[str], modality: str, lang: str) -> str:
    """Where the lesions are: in English what follows "in", in Chinese what comes before 见."""
    sides = "left_lung" in qualifiers, "right_lung" in qualifiers
    levels = [words for name, words in _LEVELS.items() if name in qualifiers]
    en, zh = _fields(sides, levels) if modality == "cxr" else _lobes(sides, levels)
    if "subpleural" in qualifiers:
        en = f"the subpleural region{'s' * all(sides)} of {en.removesuffix(' parenchyma')}"
        zh = "胸膜下" if zh == "肺" else f"{zh}胸膜下"
    elif not levels:
        zh += "内"
    return en if lang == "en" else zh


def _fields(sides: tuple[bool, bool], levels: list[tuple[str, str]]) -> tuple[str, str]:
    """A radiograph shows lung fields, not lobes."""
    side, side_zh = _SIDES[sides]
    level = f" {join([en for en, _ in levels], 'en')}" if levels else ""
    plural = sides[0] == sides[1] or len(levels) > 1
    return f"{side}{level} lung field{'s' * plural}", f"{side_zh}{''.join(zh for _, zh in levels)}肺野"


def _lobes(sides: tuple[bool, bool], levels: list[tuple[str, str]]) -> tuple[str, str]:
    left, right = sides
    side, side_zh = _SIDES[sides]
    lung = f"{side} lung{'s' * (left and right)}"
    if not levels:
        return lung if any(sides) else "the lung parenchyma", f"{side_zh}肺"
    middle = _LEVELS["middle_lobe"]
    if left and middle in levels:  # the left lung has no middle lobe
        others = [level for level in levels if level != middle]
        if right:
            en, zh = _lobes((True, bool(others)), others)
            return f"the middle lobe of the right lung and {en}", f"右肺中叶及{zh}"
        en = join(["mid zone" if level == middle else f"{level[0]} lobe" for level in levels], "en")
        zh = join(["中部" if level == middle else f"{level[1]}叶" for level in levels], "zh")
        return f"the {en} of {lung}", f"左肺{zh}"
    en = f"the {join([en for en, _ in levels], 'en')} lobe{'s' * (all(sides) or len(levels) > 1)}"
    return f"{en} of {lung}" if any(sides) else en, f"{side_zh}肺" + join([f"{zh}叶" for _, zh in levels], "zh")
