"""Write reports, and read each back to see that it says what the probabilities do."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.nn import functional as F

from ..decisions import UNCERTAIN, M3FMReading, decide
from ..modeling_m3fm import M3FMForReportGeneration
from ..processing.lexicon.context import LANGUAGES
from ..processing.lexicon.reader import FINDINGS, read_findings
from ..processing.processing_m3fm import M3FMProcessor

CANDIDATES = 16
NOISE = 0.15  # a little more than the decoder is trained with


class Draft(NamedTuple):
    text: str
    ended: bool
    differing: list[str]  # the findings on which it disagrees with the probabilities

    def faults(self) -> tuple[bool, int]:
        return not self.ended, len(self.differing)


def write(
    model: M3FMForReportGeneration, processor: M3FMProcessor, reading: M3FMReading, langs: Sequence[str]
) -> list[Draft]:
    """
    One draft a row of `reading`, in that row's language.

    It is what `generate` writes, unless that has a fault. Then the decoder tries again from embeddings near the
    image's, and the first with the fewest faults is kept. The offsets are fixed, so the result can be repeated.
    """
    drafts = _drafts(model, processor, reading, langs)
    for row, draft in enumerate(drafts):
        if any(draft.faults()):
            near = reading.rows([row] * CANDIDATES)
            offsets = torch.randn(near.embeds.shape, generator=torch.Generator().manual_seed(0))
            near.embeds = F.normalize(near.embeds + NOISE * offsets.to(near.embeds), dim=-1)
            drafts[row] = min([draft, *_drafts(model, processor, near, [langs[row]] * CANDIDATES)], key=Draft.faults)
    return drafts


def _drafts(
    model: M3FMForReportGeneration, processor: M3FMProcessor, reading: M3FMReading, langs: Sequence[str]
) -> list[Draft]:
    config, ids = model.config, model.generate(reading=reading, lang=langs)
    texts = processor.batch_decode(ids, skip_special_tokens=True)
    ended = (ids == config.eos_token_id).any(1).tolist()
    stated = (decide(reading, config)[1] >= UNCERTAIN).tolist()
    drafts = []
    for row, (text, lang, kind) in enumerate(zip(texts, langs, reading.modality.tolist(), strict=True)):
        differing = []
        if lang in LANGUAGES:
            said, meant = read_findings(text, lang), dict(zip(config.finding_names, stated[row], strict=True))
            checked = [name for name in config.thresholds.get(config.modalities[kind], ()) if name in FINDINGS]
            differing = [name for name in checked if meant[name] != (said.get(name, 0) >= UNCERTAIN)]
        drafts.append(Draft(text, ended[row], differing))
    return drafts
