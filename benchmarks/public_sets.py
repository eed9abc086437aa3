"""One split of each public set, with the records that a checkpoint gives for it."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from m3fm.data.converters.registry import convert
from m3fm.data.manifest.reader import read_manifest
from m3fm.evaluation.metrics.bootstrap import Resampler, interval
from m3fm.evaluation.metrics.classification import auc_interval
from m3fm.inference.drafter import Drafter
from m3fm.inference.studies.discovery import study_from_files
from m3fm.processing import lexicon

Row = dict[str, Any]
LANGS = ("en", "zh")


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="val", choices=["val", "test"])
    parser.add_argument("--model")
    return parser.parse_args()


def stated(text: str, lang: str) -> set[str]:
    """What the lexicon, which had no part in writing the text, reads in it as present or possible."""
    return {name for name, state in lexicon.read_findings(text, lang).items() if state >= lexicon.State.UNCERTAIN}


def rows_of(data: Path, name: str, split: str) -> list[Row]:
    manifest = data / name / "manifest.csv"
    rows = read_manifest(manifest) if manifest.exists() else convert(name, data / name)
    return [row for row in rows if row["split"] == split]


def drafted(drafter: Drafter, data: Path, name: str, split: str) -> list[Row]:
    """Each row with its `record`, the `logits` and `embedding` of its study, and what each report `said`."""
    rows = rows_of(data, name, split)
    groups = drafter.read(study_from_files(row["images"]) for row in rows)
    answers = (answer for group in groups for answer in zip(group, drafter.records(group, LANGS), strict=True))
    for row, (encoded, record) in zip(rows, answers, strict=True):
        row |= {
            "record": record,
            "said": {lang: stated(record.get("reports", {}).get(lang, ""), lang) for lang in LANGS},
        }
        if encoded.reading is not None:
            logits = zip(drafter.model.config.finding_names, encoded.reading.logits[0].tolist(), strict=True)
            row |= {"logits": dict(logits), "embedding": encoded.reading.embeds[0].cpu().numpy()}
        if row.get("report_zh"):  # the radiologists' own language
            row["labels"] = [*row["labels"], *stated(row["report_zh"], "zh")]
    return rows


def read(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if "error" not in row["record"]]


def share(rows: Sequence[Row], hits: Iterable[bool]) -> str:
    """With its 95% interval over patients."""
    values = np.array(list(hits), float)
    if not len(values):
        return "no case"
    totals = Resampler([row["patient"] for row in rows]).totals(np.arange(len(rows)), values[:, None] ** [1, 0])
    ends = interval(totals[:, 0] / totals[:, 1])
    return f"{values.mean():.0%}" + (" ({:.0%}–{:.0%})".format(*ends) if ends else "") + f" of {len(values)}"


def auc(rows: Sequence[Row], truth: Sequence[bool], scores: Sequence[float]) -> str:
    figures = auc_interval(truth, scores, [row["patient"] for row in rows])
    return "{:.3f} ({:.3f}–{:.3f})".format(*figures) + f", {sum(truth)} of {len(truth)}"


def show(what: str, *figures: object) -> None:
    print("|", " | ".join(map(str, (what, *figures))), "|", flush=True)
