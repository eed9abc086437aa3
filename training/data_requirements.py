"""A checkpoint must not offer what its data could not teach it."""

import logging

from ..processing.lexicon import LANGUAGES
from .context import StageContext
from .recipe import Calibrate, FineTune, MultiMedLM
from .sentences.template import check_templates
from .sources import equals, has

logger = logging.getLogger(__name__)

FEWEST_FOR_GATE = {"train": 30, "val": 20}  # images of a modality


def check_enough_data(run: StageContext) -> None:
    """Stop now, and not hours later, if a stage has too little to go on."""
    for stage in run.recipe.stages:
        if isinstance(stage, Calibrate):
            _check_calibration(run, stage)
        if isinstance(stage, MultiMedLM):
            _check_languages(run)
    if run.recipe.template:
        _check_template(run)


def _check_template(run: StageContext) -> None:
    writers = [stage for stage in run.recipe.stages if isinstance(stage, MultiMedLM | FineTune)]
    if not any(run.model.config.writes_sentences or getattr(stage, "sentences", False) for stage in writers):
        raise ValueError("a template needs a 'multimedlm' stage, and a model that writes sentence by sentence")
    check_templates(run.recipe, run.model.config)


def _check_calibration(run: StageContext, stage: Calibrate) -> None:
    if not len(run.split(run.imaged, "an image")[1]):
        raise ValueError("calibration needs images of held-out patients: put some rows in the split 'val'")
    for kind in run.model.config.modalities if stage.refuse else ():
        own = run.imaged & equals(run.rows, "modality", kind)
        for split, fewest in FEWEST_FOR_GATE.items():
            if own.any() and (count := (own & equals(run.rows, "split", split)).sum()) < fewest:
                raise ValueError(
                    f"the input gate needs {fewest} {kind} images in '{split}', and there are {count}. The recipe "
                    "'labels' keeps a trained gate; `refuse: false` in 'calibrate' gives a model that refuses nothing"
                )


def _check_languages(run: StageContext) -> None:
    """No composed report can stand in for a language that the lexicon lacks."""
    kept = run.model.config.sentences.get("languages", ())
    for lang in (lang for lang in run.recipe.languages if lang not in (*LANGUAGES, *kept)):
        for kind in run.model.config.modalities:
            if not (run.training & has(run.rows, f"report_{lang}") & equals(run.rows, "modality", kind)).any():
                raise ValueError(
                    f"no {kind} row to train on has a report_{lang}, so the model could not write {lang} for {kind}. "
                    "`m3fm data compose` and `m3fm data translate` make reports for every modality"
                )


def declare_languages(run: StageContext) -> None:
    """Offer only the languages that the decoder has just been taught, and mark the machine-translated ones."""
    config, recipe = run.model.config, run.recipe
    writers = [stage for stage in recipe.stages if isinstance(stage, MultiMedLM | FineTune)]
    if recipe.init and not writers:
        return
    taught = set()
    for stage in writers:
        shown = stage.languages if isinstance(stage, FineTune) and stage.languages else recipe.languages
        shown = [lang for lang in shown if lang not in getattr(stage, "skip", ())]
        taught |= {lang for lang in shown if (run.training & has(run.rows, f"report_{lang}")).any()}
        if isinstance(stage, MultiMedLM) and (stage.composed or stage.replay):
            taught |= set(LANGUAGES) & set(recipe.languages)
    if config.sentences:
        taught = set(config.sentences["languages"])
    if not writers:
        logger.info("No stage trained the decoder, so the checkpoint gives scores and writes no report")
    elif lost := [lang for lang in config.languages if lang not in taught]:
        logger.warning("The decoder was trained without %s, which the checkpoint does not write", ", ".join(lost))
    config.lang_token_ids = {lang: token for lang, token in config.lang_token_ids.items() if lang in taught}
    translated = [lang for lang in config.languages if has(run.rows, f"translated_{lang}").any()]
    marked = {*translated, *config.machine_translated}
    config.machine_translated = [lang for lang in config.languages if lang in marked]
