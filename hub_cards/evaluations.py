"""The part of `m3fm evaluate --json` that may be published, as a card's tables and `model-index`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from huggingface_hub import EvalResult

from ..checkpoint import EVALUATIONS
from ..evaluation.assessment import FORMAT_VERSION
from ..evaluation.rendering.tables import BY_GROUP, QUALITY, Table, cell
from ..evaluation.summary import Result

FORMAT = 1
FEWEST_PATIENTS = 10  # the figures of a smaller subgroup say too much of each member
KEPT = ("format_version", "split", "studies", "patients", "seeds", "refused", "languages", "controls", "verdict")
CHINESE = {
    "finding_accuracy": "征象准确率",
    "side_accuracy": "侧别准确率",
    "label_accuracy": "标签准确率",
    "lung_bleu4": "肺部 BLEU-4",
    "lung_cider": "肺部 CIDEr",
}
METRICS = (
    "finding_accuracy",
    "side_accuracy",
    "label_accuracy",
    "bleu4",
    "rouge_l",
    "cider",
    "lung_bleu4",
    "lung_cider",
)
CONTROLS = {
    "constant": "Constant report / 固定报告",
    "nearest": "Nearest training image / 最相似训练图像",
    "shuffled": "Shuffled images / 打乱图像",
}


def read_evaluations(files: Sequence[Sequence[str]]) -> dict[str, Result]:
    """By the data set's name, from pairs of a name and a file."""
    results = {}
    for name, file in files:
        if name in results:
            raise ValueError(f"two evaluations are named {name!r}")
        try:
            result = json.loads(Path(file).read_bytes())
            if (version := result["format_version"]) > FORMAT_VERSION:
                raise ValueError(f"{file} has format {version}, and this version reads {FORMAT_VERSION}: upgrade m3fm")
            results[name] = _publishable(result)
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise ValueError(f"{file} is not the output of `m3fm evaluate --json`") from None
    return results


def _publishable(result: Result) -> Result:
    return {key: result[key] for key in (*KEPT, *result["languages"])} | {
        "classification": result.get("classification", {}),
        "subgroups": {
            name: group for name, group in result["subgroups"].items() if group["patients"] >= FEWEST_PATIENTS
        },
        "notes": [re.sub(r"(?s)^.*: (?=\d+ predictions )", "", note) for note in result["notes"]],  # less a file's name
    }


def to_stored(results: Mapping[str, Result]) -> str:
    return json.dumps({"format": FORMAT, "evaluations": results}, ensure_ascii=False)


def stored_evaluations(folder: Path) -> dict[str, Result]:
    """Those that the checkpoint's present card was made from."""
    stored = read_record(folder / EVALUATIONS)
    return stored["evaluations"] if stored else {}


def read_record(path: Path) -> Result | None:
    """One of a checkpoint's own records, if it has it."""
    if not path.exists():
        return None
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        raise ValueError(f"{path} is truncated or damaged") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError(f"{path} is not of format {FORMAT}: upgrade m3fm")
    return record


def model_index(results: Mapping[str, Result]) -> Iterator[EvalResult]:
    for name, result in results.items():
        figures = [
            ("image-to-text", key, QUALITY[key], lang, result[lang].get(key))
            for lang in result["languages"]
            for key in METRICS
        ]
        for kind, own in result["classification"].items():
            figures.append(("image-classification", "roc_auc", "Mean AUC", kind, own["mean_auc"]))
        for task, key, title, part, value in figures:
            if value is not None:
                yield EvalResult(
                    task_type=task,
                    dataset_type=re.sub(r"\W+", "-", name.lower(), flags=re.ASCII).strip("-") or "custom",
                    dataset_name=name,
                    dataset_config=name,  # or names that differ in Chinese alone would be taken for one
                    dataset_split=result["split"],
                    metric_type=key,
                    metric_name=f"{title} ({part})",
                    metric_config=part,
                    metric_value=round(value, 4),
                )


def tables(result: Result) -> list[Table]:
    """Reports beside their controls, scores, and subgroups. A table with nothing to show is left out."""
    return [table for table in (_reports(result), _scores(result), _subgroups(result)) if table.rows]


def _title(key: str, lang: str) -> str:
    return f"{QUALITY[key]}{f' / {CHINESE[key]}' if key in CHINESE else ''} ({lang})"


def _reports(result: Result) -> Table:
    def against(control: Result, lang: str, key: str) -> str:
        text = cell(control.get(lang, {}), key, intervals=False)
        ends = control["difference"].get(lang, {}).get("intervals", {}).get(key)
        return f"{text} †" if text and not (ends and ends[0] > 0) else text

    controls = result["controls"]
    rows = [
        [_title(key, lang), cell(result[lang], key), *(against(control, lang, key) for control in controls.values())]
        for key in METRICS
        for lang in result["languages"]
        if result[lang].get(key) is not None
    ]
    return Table("Reports and controls / 报告与对照", ["", "M3FM", *(CONTROLS[name] for name in controls)], rows)


def _scores(result: Result) -> Table:
    columns = {"positives": "Cases / 阳性数", "auc": "AUC", "sensitivity": "Sensitivity / 敏感度"}
    columns["specificity"] = "Specificity / 特异度"
    rows = []
    for kind, own in result["classification"].items():
        scored = {label: node for label, node in own["labels"].items() if node["auc"] is not None}
        rows += [[f"{label} ({kind})", *(cell(node, key) for key in columns)] for label, node in scored.items()]
        if len(scored) > 1:
            rows.append([f"Mean / 平均 ({kind})", "", cell(own, "mean_auc"), "", ""])
    return Table("Scores / 疾病评分", ["", *columns.values()], rows)


def _subgroups(result: Result) -> Table:
    groups = result["subgroups"].values()
    rows = [
        [_title(key, lang), *(cell(group.get(lang, {}), key) for group in groups)]
        for key in BY_GROUP
        for lang in result["languages"]
    ]
    for kind in result["classification"]:
        means = (cell(group.get("classification", {}).get(kind, {}), "mean_auc") for group in groups)
        rows.append([f"Mean AUC / 平均 AUC ({kind})", *means])
    if rows := [row for row in rows if set(row[1:]) - {"", "n/a"}]:
        rows.insert(0, ["Patients / 患者数", *(str(group["patients"]) for group in groups)])
    return Table("Subgroups / 亚组", ["", *result["subgroups"]], rows)
