"""The ways in which an experiment runs a model."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import torch
from scipy.special import expit

from ..evaluation.images import to_study
from ..evaluation.records import Case, Prediction
from ..inference.drafter import TEXT_BATCH, Drafter
from ..inference.outputs.formats import Record
from ..inference.zero_shot import label_directions, similarities
from ..model_outputs import M3FMReading
from ..training.feature_cache import remembered_tokens
from ..training.images.vision import VisionSplit
from ..training.targets import text_states
from .suite import Method


class RememberingDrafter(Drafter):
    """Takes the frozen blocks' output from the features that runs share, which are rounded to half precision."""

    def __init__(self, checkpoint: Path, tuned_blocks: int | Literal["all"], cache: Path) -> None:
        super().__init__(str(checkpoint))
        self.tokens = remembered_tokens(VisionSplit(self.model.m3fm, tuned_blocks), cache)

    def read_images(self, pixel_values: torch.Tensor, image_info: torch.Tensor) -> M3FMReading:
        return self.model.read_patches(self.model.m3fm.patches(self.tokens(pixel_values)), image_info)


def predict(drafter: Drafter, cases: Sequence[Case], method: Method) -> list[Prediction]:
    """One prediction a case, in order."""
    studies = map(to_study, cases)
    if method == "translate_reference":
        return translated(drafter, [Prediction.model_validate(case.model_dump()) for case in cases])
    if method == "typed":
        records = _typed(drafter, cases)
    else:
        langs = {"draft": drafter.languages, "translate": ["en"]}.get(method, [])
        records = drafter.draft(studies, langs, with_report=method == "joint")
    drafts = [Prediction.model_validate(r | {"input": c.input}) for c, r in zip(cases, records, strict=True)]
    return translated(drafter, drafts) if method == "translate" else drafts


def _typed(drafter: Drafter, cases: Sequence[Case]) -> Iterator[Record]:
    """Every label by its similarity alone, whether or not the model has a head for it, squeezed between 0 and 1."""
    labels = sorted({label for case in cases for label in case.labels})
    directions = label_directions(drafter, labels)
    for group in drafter.read(map(to_study, cases)):
        for encoded, record in zip(group, drafter.records(group, ()), strict=True):
            if encoded.reading is not None:
                ranks = expit([similarity / 10 for similarity in similarities(directions, encoded)]).tolist()
                record |= {"findings": dict(zip(labels, ranks, strict=True)), "thresholds": {}, "not_assessed": []}
            yield record


@torch.inference_mode()
def translated(drafter: Drafter, drafts: Sequence[Prediction]) -> list[Prediction]:
    """Each draft's English, through the text encoder and the decoder, in every language of the model."""
    results = [draft.model_copy(update={"reports": {}}) for draft in drafts]
    written = [row for row, draft in enumerate(drafts) if draft.report("en")]
    for start in range(0, len(written), TEXT_BATCH):
        rows = written[start : start + TEXT_BATCH]
        memory = _memory(drafter, [drafts[row] for row in rows])
        for lang in drafter.languages:
            ids = drafter.model.generate(memory=memory, lang=lang)
            for row, text in zip(rows, drafter.processor.batch_decode(ids, skip_special_tokens=True), strict=True):
                results[row].reports[lang] = text
    return results


def _memory(drafter: Drafter, drafts: Sequence[Prediction]) -> torch.Tensor:
    model, config = drafter.model, drafter.model.config
    texts, kinds = [draft.report("en") for draft in drafts], [d.modality or config.modalities[0] for d in drafts]
    states = [text_states({"modality": kind}, text, "en", config) for kind, text in zip(kinds, texts, strict=True)]
    return model.memory(
        torch.from_numpy(drafter.embed_texts(texts, "en")).to(model.device),
        torch.tensor([config.modalities.index(kind) for kind in kinds], device=model.device),
        torch.tensor(states, device=model.device),
    )
