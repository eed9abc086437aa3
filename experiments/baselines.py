"""The rows that every table gets besides its models. None uses a trained model."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..evaluation import controls
from ..evaluation.images import thumbnail_vectors
from ..evaluation.metrics.classification import known_labels
from ..evaluation.metrics.overlap import rouge_l
from ..evaluation.metrics.words import words
from ..evaluation.records import Case, Prediction
from ..evaluation.references import References

NEIGHBOURS = 15


@lru_cache(maxsize=controls.MAX_TRAINING_CASES)
def _thumbnail(*files: str) -> np.ndarray:
    return thumbnail_vectors([Case(input="", files=list(files))])[0]


def _thumbnails(cases: Sequence[Case]) -> np.ndarray:
    """Every table needs the same ones."""
    return np.array([_thumbnail(*case.files) for case in cases])


def constant(references: References, langs: Sequence[str]) -> list[Prediction]:
    """The training report with the best BLEU-4 against the others, and one score for all."""
    predictions = controls.constant(references.cases, references.train, langs, 0)
    scores = dict.fromkeys((label for _, label in known_labels(references.cases)), 0.5)
    return [prediction.model_copy(update={"findings": scores}) for prediction in predictions]


def nearest(references: References, langs: Sequence[str]) -> list[Prediction]:
    """By thumbnails: the report of the most similar training image, and the labels' share among the most similar."""
    cases, train = references.cases, references.train
    predictions = controls.nearest(cases, train, langs, 0, _thumbnails)
    if labels := known_labels(train):
        similarity = np.nan_to_num(_thumbnails(cases) @ _thumbnails(train).T, nan=-1)
        for (_, label), known in labels.items():
            closest = np.argsort(-similarity[:, list(known)])[:, :NEIGHBOURS]
            for prediction, share in zip(predictions, np.array(list(known.values()))[closest].mean(1), strict=True):
                prediction.findings[label] = float(share)
    return predictions


def ceiling(references: References, langs: Sequence[str]) -> list[Prediction]:
    """The training report with the best ROUGE-L against each reference. No system could know which that is."""
    predictions = [Prediction(input=case.input) for case in references.cases]
    for lang in langs:
        pool = {words(case.report(lang), lang): case.report(lang) for case in references.train if case.report(lang)}
        for case, prediction in zip(references.cases, predictions, strict=True):
            if pool and (truth := words(case.report(lang), lang)):
                prediction.reports[lang] = pool[max((rouge_l(own, truth), own) for own in pool)[1]]
    return predictions
