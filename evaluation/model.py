"""Running a model on the references, and measuring reports in its shared space."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, Protocol

import numpy as np
from tqdm import tqdm

from ..inference.studies.study import Study
from .images import to_study
from .matching import SystemOutput
from .metrics.bootstrap import Figures, Tally, ratio
from .metrics.classification import known_labels, label_columns
from .records import Case, Prediction, ReportedStudy
from .references import References


class Model(Protocol):
    """What evaluation needs of `m3fm.inference.drafter.Drafter`."""

    @property
    def languages(self) -> Sequence[str]: ...
    def draft(self, studies: Iterable[Study], langs: Sequence[str]) -> Iterator[dict[str, Any]]: ...
    def embed_images(self, studies: Iterable[Study]) -> np.ndarray: ...
    def embed_texts(self, texts: Sequence[str], lang: str) -> np.ndarray: ...


def run_model(model: Model, references: References, langs: Sequence[str], save: IO[str] | None = None) -> SystemOutput:
    """Draft the scored cases. Also score the validation cases that know a label which has no threshold."""

    def predict(cases: list[Case], langs: Sequence[str]) -> Iterator[Prediction]:
        records = model.draft(map(to_study, cases), langs)
        for case, record in zip(tqdm(cases, unit="study", disable=None, leave=False), records, strict=True):
            record = record | {"input": case.input}
            if save:
                print(json.dumps(record, ensure_ascii=False), file=save)
            yield Prediction.model_validate(record)

    run = SystemOutput(list(predict(references.cases, langs)))
    known = known_labels(references.validation)
    wanting = [c for c in label_columns(references.cases, run) if np.isnan(c.thresholds[c.answered]).any()]
    places = sorted({place for column in wanting for place in known.get((column.modality, column.label), ())})
    if cases := [references.validation[place] for place in places if references.validation[place].files]:
        run.validation = list(zip(cases, predict(cases, ()), strict=True))
    return run


class Space:
    """A model's shared space. Each text and each case is embedded once."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._texts: dict[tuple[str, str], np.ndarray] = {}
        self._images: dict[tuple[str, ...], np.ndarray] = {}

    def texts(self, records: Sequence[ReportedStudy], lang: str) -> np.ndarray:
        texts = [record.report(lang) for record in records]
        if new := [text for text in dict.fromkeys(texts) if (text, lang) not in self._texts]:
            self._texts.update(zip(((text, lang) for text in new), self.model.embed_texts(new, lang), strict=True))
        return np.array([self._texts[text, lang] for text in texts])

    def images(self, cases: Sequence[Case]) -> np.ndarray:
        """For cases that have files. NaN for one that cannot be read."""
        if new := {tuple(case.files): case for case in cases if tuple(case.files) not in self._images}:
            self._images.update(zip(new, self.model.embed_images([to_study(c) for c in new.values()]), strict=True))
        return np.array([self._images[tuple(case.files)] for case in cases])

    def distance_tally(
        self, rows: np.ndarray, cases: Sequence[Case], predictions: Sequence[Prediction], lang: str
    ) -> Tally:
        """The metric of Leonardi et al.: the L2 distance between report embeddings, here as a share of the largest
        that unit vectors allow. An empty report is at distance 1."""
        distance = np.linalg.norm(self.texts(predictions, lang) - self.texts(cases, lang), axis=1) / 2
        distance[[not prediction.report(lang) for prediction in predictions]] = 1
        return Tally(rows, distance.astype(float)[:, None] ** np.arange(3), _distance)


def _distance(totals: np.ndarray) -> Figures:
    count, total, squares = totals.T
    variance = ratio(np.maximum(squares - ratio(total**2, count), 0), count - 1)
    return {("embedding_distance",): ratio(total, count), ("embedding_distance_sd",): np.sqrt(variance[:1])}
