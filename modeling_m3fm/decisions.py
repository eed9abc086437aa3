"""What the model saw in images, and the rules that turn it into a study's findings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers.utils import ModelOutput

from .configuration_m3fm import SIDES, M3FMConfig
from .states import State

UNMENTIONED, ABSENT, UNCERTAIN, PRESENT = map(int, State)
STATE_COUNT = len(State)

SERIES_WINDOW = 3  # neighbouring slices that must show a finding together
LEAST_READABLE_SHARE = 1 / 3
SIDE_MARGIN = 0.4  # logits: where both lungs are under their threshold, one this near the other is named with it


@dataclass
class M3FMReading(ModelOutput):
    """
    One row an image, or a study after `merge_views`.

    Args:
        embeds: (rows, projection_dim), in the space shared with text.
        logits: (rows, findings), calibrated, in the order of `config.finding_names`.
        modality: (rows,), indices into `config.modalities`.
        readable: (rows,), false where the image is not of a kind that the model was trained on.
    """

    embeds: Tensor
    logits: Tensor = None  # type: ignore[assignment]  # ModelOutput allows one required field
    modality: Tensor = None  # type: ignore[assignment]
    readable: Tensor = None  # type: ignore[assignment]

    def rows(self, index: Tensor | slice | list[int]) -> "M3FMReading":
        return M3FMReading(**{key: value[index] for key, value in self.items()})

    @staticmethod
    def join(readings: Sequence["M3FMReading"]) -> "M3FMReading":
        return M3FMReading(**{key: torch.cat([reading[key] for reading in readings]) for key in readings[0]})


def usable_views(views: M3FMReading) -> Tensor:
    """Indices of one study's readable views of its commonest modality. Empty if too few can be read."""
    if views.readable.sum() < LEAST_READABLE_SHARE * len(views.readable):
        return views.modality[:0]
    commonest = views.modality[views.readable].mode().values
    return (views.readable & (views.modality == commonest)).nonzero()[:, 0]


def window_logits(logits: Tensor, penalty: float) -> Tensor:
    """
    Mean logits of each run of neighbouring views, less a penalty for the number of runs: (runs, findings).

    A small lesion keeps its full weight in its own run, while a lone false alarm is outvoted by its neighbours.
    """
    runs = logits.unfold(0, min(SERIES_WINDOW, len(logits)), 1).mean(-1)
    return runs - penalty * math.log(len(runs))


def merge_views(views: M3FMReading, config: M3FMConfig) -> M3FMReading:
    """One study's reading from those of its views, in their order. Each finding is scored by its strongest run."""
    usable = usable_views(views)
    if not len(usable):
        refused = views.rows([0])
        refused.readable = torch.zeros_like(refused.readable)
        return refused
    views = views.rows(usable)
    runs = window_logits(views.logits, config.series_penalty)
    study = views.rows([0])
    study.logits = runs.amax(0, keepdim=True)
    if len(usable) > 1:
        strongest = int(runs.sigmoid().sum(1).argmax())
        run = views.embeds[strongest : strongest + SERIES_WINDOW]
        study.embeds = torch.nn.functional.normalize(run.mean(0, keepdim=True), dim=-1)
    return study


def key_views(views: M3FMReading, states: Tensor, config: M3FMConfig) -> list[int]:
    """The run that best shows the lesions in the study's `states`, and the best view of each diseased lung."""
    usable, stated = usable_views(views), states >= UNCERTAIN
    if not stated.any():
        return []
    runs = window_logits(views.logits[usable], config.series_penalty)
    lesions = stated & stated.new_tensor([name not in config.qualifiers for name in config.finding_names])
    first = int(runs[:, lesions if lesions.any() else stated].sigmoid().sum(1).argmax())
    keys = usable[first : first + SERIES_WINDOW].tolist()
    for column, name in enumerate(config.finding_names):
        if name in SIDES and stated[column]:
            keys.append(int(usable[min(int(runs[:, column].argmax()) + SERIES_WINDOW // 2, len(usable) - 1)]))
    return sorted(set(keys))


def _by_row(values: dict[str, dict[str, float]], default: float, reading: M3FMReading, config: M3FMConfig) -> Tensor:
    """A setting by modality and finding, as (rows, findings)."""
    names = config.finding_names
    table = [[values.get(kind, {}).get(name, default) for name in names] for kind in config.modalities]
    return torch.tensor(table, dtype=torch.float64)[reading.modality.cpu()]


class _Decision:
    """Probabilities and states, as (rows, findings) on the CPU, and the rules that keep them from disagreeing."""

    def __init__(self, reading: M3FMReading, config: M3FMConfig) -> None:
        self.logits, self.names, self.qualifiers = reading.logits.cpu(), config.finding_names, config.qualifiers
        self.thresholds = _by_row(config.thresholds, math.inf, reading, config)
        self.probabilities = self.logits.double().sigmoid().round(decimals=5)
        self.sure = self.probabilities >= _by_row(config.hedged_below, 0.5, reading, config)
        self.states = torch.where(self.sure, PRESENT, UNCERTAIN) * (self.probabilities >= self.thresholds)

    def imply(self, general: str, particulars: Sequence[str]) -> None:
        """A general finding is raised to its threshold if a lesion implies it."""
        column = self.names.index(general)
        chance, limit = self.probabilities[:, column], self.thresholds[:, column]
        lesions = [self.names.index(name) for name in particulars if name not in self.qualifiers]
        self.states[:, column] = self.states[:, [column, *lesions]].amax(1) * limit.isfinite()
        stated = self.states[:, column] >= UNCERTAIN
        self.probabilities[:, column] = chance.maximum(limit).where(stated, chance)
        if set(SIDES) <= set(particulars):
            self._locate(stated & (self.sure[:, column] | (self.states[:, lesions] >= UNCERTAIN).any(1)))
        for name in particulars:
            if name in self.qualifiers:
                self._silence(self.names.index(name), ~stated & limit.isfinite(), column)

    def _locate(self, rows: Tensor) -> None:
        """A lesion that is more than a vague hedge lies somewhere: if no lung is stated, the likelier one is."""
        lungs = [self.names.index(side) for side in SIDES]
        logits, limits = self.logits[:, lungs], self.thresholds[:, lungs]
        nowhere = rows & (self.states[:, lungs] == UNMENTIONED).all(1)
        likeliest = nowhere[:, None] & limits.isfinite() & (logits >= logits.amax(1, keepdim=True) - SIDE_MARGIN)
        self.probabilities[:, lungs] = limits.where(likeliest, self.probabilities[:, lungs])
        self.states[:, lungs] = self.states[:, lungs].masked_fill(likeliest, PRESENT)

    def _silence(self, qualifier: int, rows: Tensor, general: int) -> None:
        """With nothing to describe, a qualifier is held as far under its threshold as the general finding is."""
        lowered = self.thresholds[:, qualifier] * self.probabilities[:, general] / self.thresholds[:, general]
        own = self.probabilities[:, qualifier]
        self.probabilities[:, qualifier] = own.fmin((lowered * 1e5).floor() / 1e5).where(rows, own)
        self.states[rows, qualifier] = UNMENTIONED


def decide(reading: M3FMReading, config: M3FMConfig) -> tuple[Tensor, Tensor]:
    """
    Probabilities, and the states that the report must express: both (rows, findings).

    A finding is stated from its threshold up, and hedged while it is less likely than not. A qualifier is never hedged.
    """
    decision = _Decision(reading, config)
    for general, particulars in config.implied_by.items():
        decision.imply(general, particulars)
    qualifiers = torch.tensor([name in config.qualifiers for name in decision.names], dtype=torch.bool)
    states = decision.states.masked_fill(qualifiers & (decision.states == UNCERTAIN), PRESENT)
    denied = _by_row({kind: dict.fromkeys(own, 1.0) for kind, own in config.denied.items()}, 0, reading, config).bool()
    states = states.masked_fill(denied & decision.thresholds.isfinite() & (states == UNMENTIONED), ABSENT)
    return decision.probabilities, states.to(reading.logits.device)
