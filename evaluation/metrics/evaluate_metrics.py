"""The report metrics as `evaluate.Metric` classes. They need no network, and keep reports out of the disk cache.

>>> RougeL().compute(predictions=["右肺见结节。"], references=["右肺见结节。"], lang="zh")
{'rouge_l': 100.0, 'lung_rouge_l': 100.0}
"""

import re
from collections.abc import Sequence
from typing import Any

import datasets
import evaluate

from ...processing.script import script_language
from ..scoring import score_reports


class ReportMetric(evaluate.Metric):
    """Every figure but METEOR."""

    keys = ".*"
    meteor = False

    def __init__(self, *args: Any, keep_in_memory: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, keep_in_memory=keep_in_memory, **kwargs)

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=type(self).__doc__,
            citation="",
            inputs_description="predictions, references: one report each. lang: en or zh; by default, by the script.",
            features=datasets.Features(predictions=datasets.Value("string"), references=datasets.Value("string")),
        )

    def _compute(
        self, predictions: Sequence[str], references: Sequence[str], lang: str | None = None
    ) -> dict[str, float]:
        scripts = {script_language(text) for text in references if text and text.strip()}
        if lang is None and len(scripts) != 1:
            raise ValueError("the references are empty or mix languages; score one language at a time, with lang=")
        scores = score_reports(list(predictions), list(references), lang or scripts.pop(), self.meteor)
        return {name: value for name, value in scores.items() if re.fullmatch(self.keys, name)}


class Bleu(ReportMetric):
    """BLEU-1 to 4 in percent, as pycocoevalcap computes them."""

    keys = r"(lung_)?bleu\d"


class Meteor(ReportMetric):
    """METEOR 1.5 in percent. Raises `MeteorUnavailableError` without Java or pycocoevalcap."""

    keys = "(lung_)?meteor"
    meteor = True


class RougeL(ReportMetric):
    """ROUGE-L in percent, as pycocoevalcap computes it."""

    keys = "(lung_)?rouge_l"


class Cider(ReportMetric):
    """CIDEr-D in percent, as pycocoevalcap computes it. NaN if the references are all alike."""

    keys = "(lung_)?cider"


class FindingAccuracy(ReportMetric):
    """Balanced accuracy, precision, recall and F1 of the findings that the reports state."""

    keys = "(finding|side|lobe|certainty|false)_.*"
