"""Score findings typed as text, and match images with reports, by their places in the shared space."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..processing.catalogue import built_in, resolve
from ..processing.messages import Message
from ..processing.script import script_language
from .drafter import Drafter
from .outputs.formats import Record
from .record_making import EncodedStudy
from .studies.study import Study

MOST_LABELS = 1000
CAUTION = Message(
    "A similarity is not a probability, and is not validated. It can rank studies, but not rule a finding in or out.",
    "相似度不是概率，也未经验证。它只能用于给检查排序，不能用于确定或排除征象。",
)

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


def similarities(directions: np.ndarray, encoded: EncodedStudy) -> list[float]:
    """How much nearer a study lies to each label's statements than to its denials, in hundredths of a cosine."""
    assert encoded.reading is not None
    return (100 * directions @ encoded.reading.embeds[0].float().cpu().numpy()).tolist()


def score_labels(drafter: Drafter, studies: Iterable[Study], labels: Sequence[str]) -> Iterator[Record]:
    """
    Records like those of `Drafter.draft`, on the typed labels alone. One that names a finding which the model scores
    gets that probability, under `findings`. Any other gets a signed number under `similarities`.
    """
    directions, catalogue = label_directions(drafter, labels), built_in() | drafter.model.config.catalogue
    names = {label: resolve(label, catalogue) or label for label in labels}
    for group in drafter.read(studies):
        for encoded, record in zip(group, drafter.records(group, ()), strict=True):
            if encoded.reading is not None:
                for key in ("findings", "thresholds"):
                    record[key] = {label: record[key][name] for label, name in names.items() if name in record[key]}
                rest = zip(labels, similarities(directions, encoded), strict=True)
                record["similarities"] = {label: round(s, 1) for label, s in rest if label not in record["findings"]}
                record["warnings"] += [CAUTION] * bool(record["similarities"])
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
