"""What a row teaches about findings: from its labels, its boxes and, through the lexicon, its report."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..configuration_m3fm import SIDES, M3FMConfig
from ..processing.lexicon import FINDINGS, LANGUAGES, State, read_findings
from .recipe import Recipe, SoftTargets
from .sources import Row

OTHER_SIDE = dict(zip(SIDES, SIDES[::-1], strict=True))
DOUBT = 0.15  # the target of a disease that is only assumed to be absent from a lung with a lesion
MIDLINE = 0.1  # a box must reach this far past the middle to count for that lung


def text_states(row: Row, text: str, lang: str, config: M3FMConfig) -> list[int]:
    """What `text` says of each finding. A language that the lexicon lacks takes the states of the row's English."""
    states = read_findings(text, lang) if lang in LANGUAGES else read_findings(*(readable_report(row) or ("", "en")))
    own = config.findings[row["modality"]]
    return [states.get(name, State.UNMENTIONED) if name in own else State.UNMENTIONED for name in config.finding_names]


def readable_report(row: Row) -> tuple[str, str] | None:
    """The report that the lexicon reads, and its language. English comes first: all else is aligned to it."""
    return next(((row[f"report_{lang}"], lang) for lang in LANGUAGES if row.get(f"report_{lang}")), None)


def known_findings(row: Row, config: M3FMConfig, recipe: Recipe) -> dict[str, bool]:
    """
    The findings of the row's modality that are known to be present or absent.

    What is only assumed or inferred to be absent is used for training, never for validation, where such easy
    negatives would flatter the model.
    """
    names = config.findings[row["modality"]]
    training = row["split"] == "train"
    known = dict.fromkeys(recipe.sources[row["source"]].assume_absent if training else (), False)
    if report := readable_report(row):
        states = read_findings(*report)
        spoken_of = [name for name in names if name in FINDINGS and name not in recipe.scores_only]
        known |= {name: states.get(name, State.UNMENTIONED) >= State.UNCERTAIN for name in spoken_of}
    known |= dict.fromkeys(row["absent"] or (), False) | dict.fromkeys(row["labels"] or (), True)

    for general, particulars in config.implied_by.items():
        known = _sides_from_boxes(row, particulars) | known
        if given := [known[name] for name in particulars if name in known and name in names]:
            assumed = set(recipe.sources[row["source"]].assume_absent)
            told = [name in known for name in particulars if name not in assumed]
            # Labels for a few of a model's lesions do not show that the lungs are clear.
            if recipe.init or config.locates_findings:
                told = [all(name in known for name in set(particulars) & set(names) - set(config.qualifiers))]
            if any(given) or any(told):
                known.setdefault(general, any(given))
        if known.get(general) is False:
            known = {name: False for name in particulars if training or name in config.qualifiers} | known
    return {name: known[name] for name in names if name in known}


def _sides_from_boxes(row: Row, lesions: Sequence[str]) -> dict[str, bool]:
    """A lung with a boxed lesion is diseased. The other is known to be clear only if every lesion has its box."""
    boxes = [box for box in row["boxes"] or () if box["label"] in lesions]
    if not boxes:
        return {}
    sides = {
        "right_lung": any(box["x"] < 0.5 - MIDLINE for box in boxes),
        "left_lung": any(box["x"] + box["width"] > 0.5 + MIDLINE for box in boxes),
    }
    all_boxed = set(row["labels"]) & set(lesions) <= {box["label"] for box in boxes}
    return {side: ill for side, ill in sides.items() if ill or (all_boxed and any(sides.values()))}


def training_targets(row: Row, config: M3FMConfig, recipe: Recipe) -> dict[str, float]:
    """
    `known_findings`, with doubt where an absence is only assumed. Were it certain, the model would learn to find a
    disease only in images from the hospital that labels it.
    """
    targets: dict[str, float] = dict(known_findings(row, config, recipe))
    if targets.get("opacity"):
        assumed = set(recipe.sources[row["source"]].assume_absent) - set(row["absent"] or ())
        targets |= {name: DOUBT for name in assumed if row["split"] == "train" and targets.get(name) is False}
    for rule in recipe.sources[row["source"]].soft_targets:
        targets |= rule.targets if _applies(rule, row) else {}
    if "abnormal" in config.findings[row["modality"]] and row["modality"] == "ct" and "opacity" in targets:
        targets.setdefault("abnormal", max(targets["opacity"], targets.get("effusion", 0)))
    if targets.get("opacity", 0) > 0 and not any(targets.get(side) for side in SIDES):
        targets = {name: value for name, value in targets.items() if name not in SIDES}
    return targets


def _applies(rule: SoftTargets, row: Row) -> bool:
    labels = set(row["labels"])
    named = not rule.labelled or not labels.isdisjoint(rule.labelled)
    return named and labels.isdisjoint(rule.unlabelled) and all(row[key] == value for key, value in rule.where.items())


def lung_targets(targets: Mapping[str, float], config: M3FMConfig) -> list[dict[str, float]]:
    """For each of `SIDES`: a clear lung has no lesion, and a diseased one is taken to have all of the image's."""
    if not (all(side in targets for side in SIDES) and any(targets[side] for side in SIDES)):
        return [{}, {}]
    lesions = {name for general, names in config.implied_by.items() for name in (general, *names)} - set(SIDES)
    return [{name: targets[name] * targets[side] for name in lesions & targets.keys()} for side in SIDES]


def mirrored_names(names: Sequence[str]) -> list[str]:
    """Each name as it reads in a mirror, if that is among `names`."""
    return [OTHER_SIDE[name] if OTHER_SIDE.get(name) in names else name for name in names]


def mirror(targets: Mapping[str, float]) -> dict[str, float]:
    return {OTHER_SIDE.get(name, name): value for name, value in targets.items()}


def as_vector(known: Mapping[str, float], names: Sequence[str]) -> np.ndarray:
    """1, 0, or NaN for unknown."""
    return np.array([known.get(name, np.nan) for name in names], np.float32)
