"""The MultiMedLM stage: teach the decoder to write reports, from text alone."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...processing.lexicon import LANGUAGES
from .. import objectives
from ..collators import ReportCollator
from ..context import StageContext
from ..growth import learn_vocabulary
from ..recipe import MultiMedLM
from ..text.replay import Replay
from ..text.texts import Writings, composed_row
from ..trainer import fit, group
from .common import Figures, plan_of, report_rows, text_encoder_group
from .sentences import teach_sentences


def _composed(run: StageContext, stage: MultiMedLM, replay: Replay) -> Iterator[int]:
    """Those of `replay` come only where they state what the data lacks, which would be forgotten otherwise."""
    languages, replayed = run.recipe.languages, len(run.rows) + stage.composed
    for number in range(len(run.rows), replayed + stage.replay):
        row = composed_row(run.model.config, run.recipe.seed, number, only_assessed=True) if number >= replayed else {}
        for place, lang in enumerate(languages):
            if lang in LANGUAGES and (not row or replay.needs(row, lang)):
                yield number * len(languages) + place


def multimedlm(run: StageContext, stage: MultiMedLM, folder: Path) -> Figures:
    model, languages = run.model, run.recipe.languages
    if stage.sentences or model.config.writes_sentences:
        return teach_sentences(run, stage, folder)
    train, val = report_rows(run, languages, ~np.isin(languages, stage.skip), "" if stage.composed else "a report")
    writings = Writings(run, [lang for lang in languages if lang not in stage.skip])
    learn_vocabulary(run)
    encoder = [text_encoder_group(run, stage), group(model.m3fm.text_projection)] if stage.tune_text_encoder else []
    replay = Replay(writings)
    return fit(
        objectives.MultiMedLMObjective(model, stage),
        [group(model.decoder), *encoder],
        ReportCollator(run, replay.of if stage.replay else writings.of, languages, denials=stage.replay > 0),
        plan_of(run, stage, train, _composed(run, stage, replay), len(languages)),
        val,
        stage,
        folder,
        run.recipe.seed,
    )
