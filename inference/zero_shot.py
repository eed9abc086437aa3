"""Score findings typed as text, and match images with reports, by their places in the shared space."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..processing.script import script_language
from .drafter import Drafter
from .outputs.formats import Record
from .studies.study import Study

MOST_LABELS = 1000
CAUTION = "Zero-shot scores are not calibrated or validated: use them to rank studies, not to rule findings in or out."

# Model-written prompts, by language: a finding stated, and the same ruled out.
PROMPTS = {
    "en": (
        ("There is {}.", "There is a {}.", "A {} is seen.", "There is evidence of {}."),
        ("There is no {}.", "No {} is seen.", "The lung fields are clear."),
    ),
    "zh": (
        ("可见{}。", "肺内见{}。", "考虑{}。", "双肺见{}。"),
        ("未见{}。", "未见明确{}。", "双肺野清晰。", "双肺内未见异常密度影。"),
    ),
}


def label_directions(drafter: Drafter, labels: Sequence[str]) -> np.ndarray:
    """For each label, the mean embedding of prompts that state it, less that of prompts that rule it out."""
    if not 0 < len(labels) <= MOST_LABELS:
        raise ValueError(f"give between 1 and {MOST_LABELS} labels")
    directions = []
    for label in labels:
        lang = script_language(label)
        texts = [[prompt.format(label.replace("_", " ")) for prompt in side] for side in PROMPTS[lang]]
        stated, denied = (drafter.embed_texts(side, lang).mean(0) for side in texts)
        directions.append(stated / np.linalg.norm(stated) - denied / np.linalg.norm(denied))
    return np.array(directions)


def score_labels(drafter: Drafter, studies: Iterable[Study], labels: Sequence[str]) -> Iterator[Record]:
    """Records like those of `Drafter.draft`, whose `findings` are the typed labels."""
    directions = label_directions(drafter, labels) * drafter.model.m3fm.similarity_scale().item()
    for group in drafter.read(studies):
        for seen, record in zip(group, drafter.records(group, ()), strict=True):
            if seen.reading is not None:
                scores = 1 / (1 + np.exp(-directions @ seen.reading.embeds[0].float().cpu().numpy()))
                record["findings"] = {label: round(float(s), 5) for label, s in zip(labels, scores, strict=True)}
                record |= {"thresholds": {}, "not_assessed": [], "key_slices": []}
                record["warnings"].append(CAUTION)
            yield record


def retrieve(queries: np.ndarray, gallery: np.ndarray, k: int = 5) -> np.ndarray:
    """
    For each query embedding, the indices of the `k` nearest in `gallery`, best first.

    Either may hold images or texts, in any language. A failed study is never found, and finds only -1.
    """
    known = np.flatnonzero(~np.isnan(gallery).any(1))
    nearest = np.full((len(queries), min(k, len(known))), -1)
    for row, query in enumerate(queries):
        if not np.isnan(query).any():
            nearest[row] = known[np.argsort(-(gallery @ query)[known], kind="stable")[:k]]
    return nearest
