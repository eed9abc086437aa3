"""A result as tables of text, for the terminal and the page."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ..summary import Result
from ..verdict import language_name, show

OVERLAP = {f"bleu{n}": f"BLEU-{n}" for n in (1, 2, 3, 4)} | {"meteor": "METEOR", "rouge_l": "ROUGE-L", "cider": "CIDEr"}
QUALITY = {
    "finding_accuracy": "Balanced accuracy, findings",
    "side_accuracy": "Balanced accuracy, sides",
    "lobe_accuracy": "Balanced accuracy, lobes",
    "finding_precision": "Finding precision",
    "finding_recall": "Finding recall",
    "finding_f1": "Finding F1",
    "finding_macro_f1": "Finding macro-F1",
    "certainty_agreement": "Certainty agreement",
    "false_denials": "False denials",
    "label_accuracy": "Balanced accuracy, labels",
    "label_precision": "Label precision",
    "label_recall": "Label recall",
    "label_f1": "Label F1",
    "label_macro_f1": "Label macro-F1",
    **OVERLAP,
    **{f"lung_{key}": f"Lung {name}" for key, name in OVERLAP.items()},
    "embedding_distance": "Embedding distance",
}
FAULTS = {
    "distinct": "Distinct reports",
    "commonest": "The commonest report",
    "empty": "Empty",
    "loops": "Loops",
    "cut_off": "Cut off",
    "priors": "Mentions a prior study",
    "measurements": "Gives a measurement",
    "history": "Gives a history",
    "language_disagreement": "English and Chinese differ",
    "classifier_disagreement": "Differs from the classifier",
}
RATES = {
    "positives": "Cases",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "balanced_accuracy": "Balanced accuracy",
}
SCORES = {
    "positives": "Cases",
    "auc": "AUC",
    "average_precision": "Average precision",
    "calibration_error": "Calibration error",
}
AT_THRESHOLD = {"threshold": "Threshold", "sensitivity": "Sensitivity", "specificity": "Specificity"}
BY_GROUP = ("finding_accuracy", "label_accuracy", "bleu4", "cider")
NOTE_TITLES = {"notes": "Notes", "not_run": "Not run", "verdict": "Verdict"}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    detail: bool = False  # left out of the terminal


def cell(node: Result, name: str, intervals: bool = True) -> str:
    """`value ± sd over seeds [95% interval]`."""
    if name not in node:
        return ""
    text = show(name, node[name])
    if name in node.get("sd", {}) and name != "positives":
        text += f" ± {show(name, node['sd'][name])}"
    if intervals and (ends := node.get("intervals", {}).get(name)):
        text += f" [{show(name, ends[0])}, {show(name, ends[1])}]"
    return text


def headline(result: Result) -> str:
    split = "" if result["split"] in (None, "all") else f" in the {result['split']} split"
    seeds = f" Mean ± sd of {result['seeds']} seeds." if result["seeds"] > 1 else ""
    return f"{result['studies']} studies of {result['patients']} patients{split}.{seeds} Brackets hold 95% intervals."


def tables(result: Result) -> Iterator[Table]:
    for lang in result["languages"]:
        yield from _language_tables(result, lang)
    for modality, own in result.get("classification", {}).items():
        rows = [[label, *(cell(node, key) for key in SCORES)] for label, node in own["labels"].items()]
        rows.append(["Mean", *(cell(own, f"mean_{key}") for key in SCORES)])
        if gap := result.get("comparison", {}).get("difference", {}).get("classification", {}).get(modality):
            rows.append(["Mean − compared", *(cell(gap, f"mean_{key}") for key in SCORES)])
        yield Table(f"Classification ({modality})", ["Label", *SCORES.values()], rows)
        decided = {label: node for label, node in own["labels"].items() if node["threshold"] is not None}
        if rows := [[label, *(cell(node, key) for key in AT_THRESHOLD)] for label, node in decided.items()]:
            yield Table(f"At the thresholds ({modality})", ["Label", *AT_THRESHOLD.values()], rows)
    for field, members in groupby(result["subgroups"].items(), lambda group: group[0].split()[0]):
        yield _group_table(result, field, dict(members))


def _group_table(result: Result, field: str, groups: dict[str, Result]) -> Table:
    rows = [[key.title(), *(str(group[key]) for group in groups.values())] for key in ("studies", "patients")]
    for lang in result["languages"]:
        nodes = [group.get(lang, {}) for group in groups.values()]
        rows += [[f"{QUALITY[key]} ({lang})", *(cell(node, key) for node in nodes)] for key in BY_GROUP]
    for modality in result.get("classification", {}):
        nodes = [group.get("classification", {}).get(modality, {}) for group in groups.values()]
        rows.append([f"Mean AUC ({modality})", *(cell(node, "mean_auc") for node in nodes)])
    filled = [row for row in rows if set(row[1:]) - {"", "n/a"}]
    return Table(f"By {field}", ["", *(name.removeprefix(f"{field} ") for name in groups)], filled)


def _language_tables(result: Result, lang: str) -> Iterator[Table]:
    own, name = result[lang], language_name(lang)
    others = {key.title(): control[lang] for key, control in result["controls"].items() if lang in control}
    gaps = {}
    if compared := result.get("comparison"):
        others["Compared"], gaps["System − compared"] = compared[lang], compared["difference"][lang]
    rows = [
        [title, cell(own, key), *(cell(n, key, False) for n in others.values()), *(cell(n, key) for n in gaps.values())]
        for key, title in QUALITY.items()
        if key in own
    ]
    if ends := own.get("intervals_99", {}).get("embedding_distance"):
        spread = f"[{ends[0]:.3f}, {ends[1]:.3f}], {cell(own, 'embedding_distance_sd')}"
        rows.append(["… its 99% interval, sd", spread, *[""] * (len(others) + len(gaps))])
    yield Table(f"{name} reports", ["", "System", *others, *gaps], rows)
    rows = [
        [t, cell(own, key), cell(result["references"][lang], key, False)] for key, t in FAULTS.items() if key in own
    ]
    yield Table(f"{name} degeneration (shares)", ["", "System", "References"], rows)
    for kind, truth in (("findings", "reference reports"), ("labels", "labels")):
        for modality, nodes in own.get(kind, {}).items():
            rows = [[finding, *(cell(node, key) for key in RATES)] for finding, node in nodes.items()]
            yield Table(f"{name} findings against the {truth} ({modality})", ["", *RATES.values()], rows, detail=True)


def table_text(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in (table.header, *table.rows))
    return "\n".join([table.title, "-" * (sum(widths) + 2 * len(widths) - 2), *lines])


def list_text(title: str, lines: Sequence[str]) -> str:
    return "\n".join(
        [title, *(textwrap.fill(line, 118, initial_indent="- ", subsequent_indent="  ") for line in lines)]
    )


def to_text(result: Result) -> str:
    """The verdict comes last, where a terminal leaves it in view."""
    parts = [headline(result), *(table_text(table) for table in tables(result) if not table.detail)]
    return "\n\n".join(parts + [list_text(title, result[key]) for key, title in NOTE_TITLES.items() if result[key]])
