"""Teach the decoder one sentence a statement: first the model-written corpus, and later a site's wording."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from ...configuration_m3fm import M3FMDecoderConfig
from ...decoder import STATEMENT_CONDITIONS, M3FMDecoder
from ...errors import UnreadableImageError
from ...generation.report_writer import condition_vectors, grammar_of
from ...generation.statements import Statement
from ...losses import IGNORED
from ...observations import Assessment
from ...processing.catalogue import built_in
from .. import objectives
from ..context import StageContext
from ..recipe import FineTune, MultiMedLM
from ..sentences import check
from ..sentences.constraint import install
from ..sentences.examples import Example
from ..sentences.lessons import gather_lessons
from ..sentences.wording import all_statements, taught_findings
from ..sources import each
from ..text.vocabulary import as_token
from ..trainer import Draws, fit, group, make_plan
from .common import Figures

logger = logging.getLogger(__name__)

SMALL_DECODER = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 384}
NEW_DECODER = {"batch_size": 64, "learning_rate": 3e-3}  # unless the stage gives others
NEW_SENTENCES = 48_000
FEWEST_STEPS = 400  # however small a site's table is
CHECKED_REPORTS, MOST_CHECKED_STUDIES = 500, 50


def teach_sentences(run: StageContext, stage: MultiMedLM | FineTune, folder: Path) -> Figures:
    model, config, recipe = run.model, run.model.config, run.recipe
    if isinstance(stage, MultiMedLM) and stage.sentences:
        _new_decoder(run, stage)
    config.catalogue = built_in() | config.catalogue
    is_new = not config.sentences
    statements = (
        all_statements(config.findings, recipe.scores_only) if is_new else all_statements(taught_findings(config))
    )
    shown = (stage.languages or recipe.languages) if isinstance(stage, FineTune) else recipe.languages
    lessons = gather_lessons(run, statements, set(shown).difference(getattr(stage, "skip", ())))
    if not lessons.new and not recipe.template:
        raise ValueError(
            "no clause of the reports is left to learn from: it must speak of one finding that the model states, and "
            f"use words of at least {recipe.text.min_patients} patients (--text.min_patients)"
        )
    if is_new:
        stage = stage.model_copy(update={k: v for k, v in NEW_DECODER.items() if k not in stage.model_fields_set})
        count = getattr(stage, "composed", 0) or NEW_SENTENCES
    else:
        wanted = 2 * stage.epochs * lessons.clauses
        count = max(min(wanted, NEW_SENTENCES), FEWEST_STEPS * stage.batch_size)
    install(model, run.processor, statements, lessons.examples, lessons.layouts)
    figures = _fit(run, stage, lessons.examples, count * lessons.shares(), folder)
    return figures | {"learnt_clauses": lessons.clauses} | _check(run, statements)


def _new_decoder(run: StageContext, stage: MultiMedLM) -> None:
    model, config = run.model, run.model.config
    if unknown := set(stage.decoder) - set(M3FMDecoderConfig.__dataclass_fields__):
        raise ValueError(f"decoder: M3FMDecoderConfig has no setting '{min(unknown)}'")
    kept = {key: getattr(config.decoder, key) for key in ("vocab_size", "max_position_embeddings")}
    config.decoder = M3FMDecoderConfig(**SMALL_DECODER | {"dropout": 0.0} | stage.decoder | kept)
    config.writes_sentences, config.sentences = True, {}
    model.decoder = M3FMDecoder(config.decoder, config.projection_dim, STATEMENT_CONDITIONS).to(model.device)
    model.decoder.apply(model._init_weights)


def _fit(
    run: StageContext, stage: MultiMedLM | FineTune, examples: Sequence[Example], repeats: np.ndarray, folder: Path
) -> Figures:
    model, config = run.model, run.model.config
    vocabulary = run.processor.tokenizer.get_vocab()
    tokens = {text: vocabulary[as_token(text)] for text in {p.text for own in examples for p in own.pieces}}

    def collate(draws: Draws) -> dict[str, Any]:
        drawn = [examples[draw["index"]] for draw in draws]
        rows = [[config.lang_token_id(own.lang), *(tokens[piece.text] for piece in own.pieces)] for own in drawn]
        ids = pad_sequence([torch.tensor([*row, config.eos_token_id]) for row in rows], True, config.pad_token_id)
        return {
            "input_ids": ids,
            "targets": ids.masked_fill(ids == config.pad_token_id, IGNORED),
            "conditions": condition_vectors([own.statement.conditions for own in drawn], config),
        }

    model.decoder.embedding_bias.weight.data.zero_()  # the image has no say in the wording, and this never learns one
    plan = make_plan(np.arange(len(examples)), repeats, run.recipe.seed)
    plan = plan.shuffle(run.recipe.seed, keep_in_memory=True)
    watched = np.random.default_rng(run.recipe.seed).choice(len(examples), 256, p=repeats / repeats.sum())
    objective = objectives.SentenceObjective(model)
    figures = fit(objective, [group(model.decoder)], collate, plan, watched, stage, folder, run.recipe.seed)
    return {f"training_{name}": value for name, value in figures.items()}


def _check(run: StageContext, statements: Sequence[Statement]) -> Figures:
    """Every statement alone, and then whole reports: on held-out studies, and on random findings."""
    model, languages = run.model.eval(), list(run.model.config.sentences["languages"])
    check.refuse((fault for lang in languages for fault in check.sentence_faults(model, statements, lang)), "sentences")
    for lang in languages:
        grammar = grammar_of(model.config, lang)
        if shortened := sum(not grammar.start(statement) for statement in statements):
            logger.warning(
                "%s: %d of %d statements lose a detail, such as a zone or size, for want of a translation like them",
                *(lang, shortened, len(statements)),
            )
    held_out = list(_held_out_assessments(run))
    assessments = [*held_out, *check.random_assessments(model.config, CHECKED_REPORTS, run.recipe.seed)]
    check.refuse((fault for lang in languages for fault in check.report_faults(model, assessments, lang)), "reports")
    return {"checked_statements": len(statements), "checked_reports": len(assessments), "of_images": len(held_out)}


def _held_out_assessments(run: StageContext) -> Iterator[Assessment]:
    """What the model decides on validation studies, less users' own labels, whose names the lexicon may misread."""
    taught = taught_findings(run.model.config)
    indices = np.random.default_rng(run.recipe.seed).permutation(np.flatnonzero(run.imaged & ~run.training))
    for row in each(run.rows, indices[:MOST_CHECKED_STUDIES]):
        with suppress(UnreadableImageError):
            (study,) = run.model.read(**run.processor(images=row["images"][:1], return_tensors="pt")).assessments
            observations = tuple(seen for seen in study.observations if seen.finding in taught[study.modality])
            ruled_out = tuple(name for name in study.ruled_out if name in taught[study.modality])
            yield replace(study, observations=observations, ruled_out=ruled_out)
