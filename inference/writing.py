"""Write a study's reports, as the model's `generate` does, and say what a reader should know of them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..generation.report_writer import compose_reports
from ..model_outputs import M3FMReading
from ..modeling_m3fm import M3FMForReportGeneration
from ..observations import Assessment
from ..processing.lexicon.context import LANGUAGES
from ..processing.lexicon.reader import FINDINGS, read_findings
from ..processing.messages import Message
from ..processing.processing_m3fm import M3FMProcessor
from ..states import State


class Draft(NamedTuple):
    text: str
    sentences: list[dict[str, Any]]  # each with its `text`, and the index of its `observation` or None
    warnings: list[str]


def write(
    model: M3FMForReportGeneration,
    processor: M3FMProcessor,
    reading: M3FMReading,
    langs: Sequence[str],
    generating: dict[str, Any],
) -> list[dict[str, Draft]]:
    """For each study of `reading`, a draft in each language."""
    studies, config = len(reading.embeds), model.config
    if not langs:
        return [{} for _ in range(studies)]
    rows, row_langs = reading.rows([row for row in range(studies) for _ in langs]), list(langs) * studies
    if config.writes_sentences:
        reports = compose_reports(model, rows.assessments, rows.embeds, row_langs, **generating)
        drafts = [Draft(report.text, report.sentences, []) for report in reports]
        ended = [report.ended for report in reports]
    else:
        ids = model.generate(reading=rows, lang=row_langs, **generating)
        texts, ended = (
            processor.batch_decode(ids, skip_special_tokens=True),
            (ids == config.eos_token_id).any(1).tolist(),
        )
        drafts = [
            Draft(text, [{"text": text, "observation": None}], list(_disagreement(text, lang, assessment, model)))
            for text, lang, assessment in zip(texts, row_langs, rows.assessments, strict=True)
        ]
    for draft, lang, whole in zip(drafts, row_langs, ended, strict=True):
        if not whole:
            draft.warnings.append(Message(f"The {lang} report is cut off.", f"{lang} 报告被截断。"))
        if lang in config.machine_translated:
            english = f"The model learnt {lang} from machine translations, whose errors it may repeat."
            draft.warnings.append(Message(english, f"模型的 {lang} 报告学自机器翻译，可能沿袭其中的错误。"))
    written = iter(drafts)
    return [{lang: next(written) for lang in langs} for _ in range(studies)]


def _disagreement(text: str, lang: str, assessment: Assessment, model: M3FMForReportGeneration) -> Iterator[Message]:
    """Nothing holds a decoder that writes a whole report at once to the decision, so the lexicon reads it back."""
    if lang in LANGUAGES:
        said, meant = read_findings(text, lang), assessment.states
        checked = [name for name in model.config.thresholds.get(assessment.modality, ()) if name in FINDINGS]
        if names := [n for n in checked if (meant.get(n, 0) >= State.UNCERTAIN) != (said.get(n, 0) >= State.UNCERTAIN)]:
            yield Message(
                f"The {lang} report disagrees with the probabilities on: {', '.join(names)}.",
                f"{lang} 报告与概率不一致：{'、'.join(names)}。",
            )
