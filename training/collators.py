"""Turn a plan's draws into each objective's batch."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..losses import IGNORED
from ..processing.lexicon import FINDINGS, State
from .context import StageContext
from .images.augmentation import Augmentation
from .images.image_bank import ImageBank, box_mask
from .sources import Row
from .targets import as_vector, known_findings, lung_targets, mirror, text_states, training_targets
from .text.texts import caption, composed_row
from .trainer import Draws

Batch = dict[str, Any]


@dataclass
class Collator:
    """An index past the last row stands for a composed report."""

    run: StageContext

    def rows(self, indices: Sequence[int], only_assessed: bool = False) -> list[Row]:
        rows, config, seed = self.run.rows, self.run.model.config, self.run.recipe.seed
        real = iter(rows.__getitems__(found) if (found := [index for index in indices if index < len(rows)]) else ())
        return [next(real) if i < len(rows) else composed_row(config, seed, i, only_assessed) for i in indices]

    def known(self, row: Row) -> dict[str, bool]:
        return known_findings(row, self.run.model.config, self.run.recipe)

    def vectors(self, knowns: Sequence[Mapping[str, float]]) -> Tensor:
        return torch.from_numpy(np.stack([as_vector(known, self.run.model.config.finding_names) for known in knowns]))

    def modality(self, rows: Sequence[Row]) -> Tensor:
        return torch.tensor([self.run.model.config.modalities.index(row["modality"]) for row in rows])

    def tokens(self, texts: Sequence[str], langs: str | Sequence[str]) -> Tensor:
        return self.run.processor(text=list(texts), lang=langs, return_tensors="pt").input_ids


@dataclass
class ClassifierCollator(Collator):
    """With `twins`, a training CT slice also comes mirrored."""

    bank: ImageBank
    patches: int
    twins: bool

    def __call__(self, draws: Draws) -> Batch:
        config = self.run.model.config
        rows = self.rows([draw["index"] for draw in draws])
        twins = [i for i, row in enumerate(rows) if self.twins and (row["modality"], row["split"]) == ("ct", "train")]
        hidden, views = self.bank.fetch([(draw["index"], draw["draw"]) for draw in draws], twins=twins)
        rows += [rows[i] for i in twins]
        plain = [training_targets(row, config, self.run.recipe) for row in rows]
        targets = [mirror(known) if view.mirrored else known for known, view in zip(plain, views, strict=True)]
        inside = np.stack([self._boxes(row, view) for row, view in zip(rows, views, strict=True)])
        # On radiographs only the boxed few have sides, and they are no fair sample.
        sided = [known if row["modality"] == "ct" else {} for known, row in zip(targets, rows, strict=True)]
        return {
            "hidden": hidden,
            "modality": self.modality(rows),
            "targets": self.vectors(targets),
            "by_lung": torch.stack([self.vectors(lung_targets(known, config)) for known in sided]),
            "inside": torch.from_numpy(inside),
            "twins": torch.tensor(twins, dtype=torch.long),
        }

    def _boxes(self, row: Row, view: Augmentation) -> np.ndarray:
        names = self.run.model.config.finding_names
        inside = np.zeros((len(names), self.patches), bool)
        for box in row["boxes"]:
            if box["label"] in names:
                inside[names.index(box["label"])] |= box_mask(row["images"][0], box, view, self.patches)
        return inside


@dataclass
class AlignmentCollator(Collator):
    """Each row brings its English, and with it an image, another language, or both. The two never meet in a loss."""

    bank: ImageBank | None
    captions: bool

    def __call__(self, draws: Draws) -> Batch:
        run, config = self.run, self.run.model.config
        rows = self.rows([draw["index"] for draw in draws])
        english = [row.get("report_en") or "" for row in rows]
        seen = [i for i, draw in enumerate(draws) if draw["index"] < len(run.rows) and run.imaged[draw["index"]]]
        batch: Batch = {}
        if seen and self.bank:
            batch["hidden"] = self.bank.fetch([(draws[i]["index"], draws[i]["draw"]) for i in seen], mirror=False)[0]
            batch["image_rows"] = torch.tensor(seen)
            batch["image_targets"] = self.vectors([self.known(rows[i]) for i in seen])
        for i in seen if self.captions else ():
            rng = random.Random(str(draws[i]))
            english[i] = english[i] or caption(self.known(rows[i]), rows[i]["modality"], config, rng)

        others = [lang for lang in config.languages if lang != "en"]
        foreign = [
            (i, lang) for i, row in enumerate(rows) for lang in others if english[i] and row.get(f"report_{lang}")
        ]
        if foreign:
            batch["foreign_ids"] = self.tokens(
                [rows[i][f"report_{lang}"] for i, lang in foreign], [f[1] for f in foreign]
            )
            batch["foreign_rows"] = torch.tensor([i for i, _ in foreign])
        states = np.array([text_states(row, text, "en", config) for row, text in zip(rows, english, strict=True)])
        has_text = np.array([bool(text) for text in english])
        spoken_of = [name in FINDINGS and name not in run.recipe.scores_only for name in config.finding_names]
        targets = np.where(has_text[:, None] & np.array(spoken_of, bool), states >= State.UNCERTAIN, np.nan)
        return batch | {
            "input_ids": self.tokens(english, "en"),
            "has_text": torch.from_numpy(has_text),
            "targets": torch.from_numpy(targets).float(),
        }


@dataclass
class ReportCollator(Collator):
    """
    An index is `row * len(languages) + language`. With a `bank`, the row's image comes too.

    With `denials`, a real report that is silent on a finding which reports rule out comes with the state `ABSENT`, as
    an image would. Otherwise that state would call up the wording of the composed reports.
    """

    text_of: Callable[[Row, str], str]
    languages: Sequence[str]
    bank: ImageBank | None = None
    denials: bool = False

    def __call__(self, draws: Draws) -> Batch:
        config = self.run.model.config
        indices, columns = np.divmod([draw["index"] for draw in draws], len(self.languages))
        rows, langs = self.rows(indices.tolist(), only_assessed=True), [self.languages[column] for column in columns]
        texts = [self.text_of(row, lang) for row, lang in zip(rows, langs, strict=True)]
        states = [text_states(*report, config) for report in zip(rows, texts, langs, strict=True)]
        for row, own in zip(rows, states, strict=True):
            if self.denials and "composed" not in row:
                kind = row["modality"]
                for name in config.thresholds.get(kind, {}).keys() & config.denied.get(kind, ()):
                    own[config.finding_names.index(name)] = own[config.finding_names.index(name)] or State.ABSENT
        input_ids = self.tokens(texts, langs)
        unwritten = (input_ids == config.pad_token_id) | torch.tensor([not text for text in texts])[:, None]
        batch = {
            "input_ids": input_ids,
            "targets": input_ids.masked_fill(unwritten, IGNORED),
            "modality": self.modality(rows),
            "states": torch.from_numpy(np.array(states, np.int64)),
        }
        if self.bank:
            views = [(index, draw["draw"]) for index, draw in zip(indices, draws, strict=True)]
            batch["hidden"] = self.bank.fetch(views, mirror=False)[0]
        return batch
