"""The ways in which an experiment runs a model."""

from collections.abc import Iterator, Sequence
from itertools import chain

import torch

from ..evaluation.images import to_study
from ..evaluation.overlap import rouge_l
from ..evaluation.records import Case, Prediction
from ..evaluation.words import words
from ..inference.drafter import TEXT_BATCH, Drafter
from ..inference.zero_shot import score_labels
from ..training.targets import text_states
from .suite import Method

SAMPLES, TEMPERATURE = 32, 0.7


def predict(drafter: Drafter, cases: Sequence[Case], method: Method) -> list[Prediction]:
    """One prediction a case, in order."""
    studies = map(to_study, cases)
    if method == "consensus":
        return list(_consensus(drafter, cases))
    if method == "translate_reference":
        return translated(drafter, [Prediction.model_validate(case.model_dump()) for case in cases])
    if method == "typed":
        records = score_labels(drafter, studies, sorted({label for case in cases for label in case.labels}))
    else:
        langs = {"draft": drafter.languages, "translate": ["en"]}.get(method, [])
        records = drafter.draft(studies, langs, with_report=method == "joint")
    drafts = [Prediction.model_validate(r | {"input": c.input}) for c, r in zip(cases, records, strict=True)]
    return translated(drafter, drafts) if method == "translate" else drafts


def _consensus(drafter: Drafter, cases: Sequence[Case]) -> Iterator[Prediction]:
    """Of many sampled reports, the one with the best ROUGE-L against the others. It aims at overlap, not at truth."""
    torch.manual_seed(0)
    for case, seen in zip(cases, chain.from_iterable(drafter.read(map(to_study, cases))), strict=True):
        prediction = Prediction(input=case.input, error=seen.error)
        for lang in drafter.languages if seen.reading else ():
            ids = drafter.model.generate(
                reading=seen.reading, lang=lang, do_sample=True, temperature=TEMPERATURE, num_return_sequences=SAMPLES
            )
            texts = drafter.processor.batch_decode(ids, skip_special_tokens=True)
            cut = [words(text, lang) for text in texts]
            overlaps = [sum(rouge_l(own, other) for other in cut) for own in cut]
            prediction.reports[lang] = texts[overlaps.index(max(overlaps))]
        yield prediction


def translated(drafter: Drafter, drafts: Sequence[Prediction]) -> list[Prediction]:
    """Each draft's English, through the text encoder and the decoder, in every language of the model."""
    written = [draft for draft in drafts if draft.report("en")]
    reports = {lang: list(_rewrite(drafter, written, lang)) for lang in drafter.languages}
    by_draft = {id(draft): {lang: own[row] for lang, own in reports.items()} for row, draft in enumerate(written)}
    return [draft.model_copy(update={"reports": by_draft.get(id(draft), {})}) for draft in drafts]


@torch.inference_mode()
def _rewrite(drafter: Drafter, drafts: Sequence[Prediction], lang: str) -> Iterator[str]:
    model, config = drafter.model, drafter.model.config
    for start in range(0, len(drafts), TEXT_BATCH):
        batch = drafts[start : start + TEXT_BATCH]
        texts, kinds = [draft.report("en") for draft in batch], [d.modality or config.modalities[0] for d in batch]
        states = [text_states({"modality": kind}, text, "en", config) for kind, text in zip(kinds, texts, strict=True)]
        memory = model.memory(
            torch.from_numpy(drafter.embed_texts(texts, "en")).to(model.device),
            torch.tensor([config.modalities.index(kind) for kind in kinds], device=model.device),
            torch.tensor(states, device=model.device),
        )
        yield from drafter.processor.batch_decode(model.generate(memory=memory, lang=lang), skip_special_tokens=True)
