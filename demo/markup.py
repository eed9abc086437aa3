"""The page's HTML. Each text is written in both languages, and the style sheet shows one."""

from importlib.resources import files
from typing import Any

import yaml
from jinja2 import Environment, StrictUndefined

from ..inference.outputs.formats import NOTICE, Record, printable
from .pictures import Picture


def asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


WORDS = yaml.safe_load(asset("words.yaml"))
WORDS["page"]["notice"].insert(0, NOTICE)


def finding_names(finding: str) -> list[str]:
    """In English and Chinese. A label of the user's own checkpoint goes by its key."""
    return WORDS["findings"].get(finding, [finding.replace("_", " ")] * 2)


def gist(message: str) -> str:
    """The Chinese for a refusal or a warning, without its particulars; empty if there is none."""
    return next((chinese for english, chinese in WORDS["messages"].items() if english in message), "")


def _macros(name: str, autoescape: bool) -> Any:
    environment = Environment(autoescape=autoescape, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"names": finding_names, "gist": gist, "printable": printable}
    return environment.from_string(asset(name), {"words": WORDS["page"]}).module


html, _text = _macros("page.html.jinja", autoescape=True), _macros("draft.txt.jinja", autoescape=False)


def report_label(lang: str) -> str:
    return WORDS["reports"].get(lang, lang)


def results(record: Record, pictures: list[Picture], qualifiers: list[str]) -> tuple[str, str, str]:
    """The warnings, the viewer and the scores. Findings that reach their thresholds come first, qualifiers last."""
    scores, thresholds = record["findings"], record["thresholds"]
    stated = {name for name, threshold in thresholds.items() if scores[name] >= threshold}
    ranked = sorted(scores, key=lambda name: (name in qualifiers, name not in stated, -scores[name]))
    return (
        html.warnings(record["warnings"]),
        html.viewer(record, pictures, ranked[0]),
        html.scores(record, ranked, stated, _text.details(record, ranked)),
    )
