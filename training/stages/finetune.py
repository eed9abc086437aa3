"""The fine-tuning stage: teach the decoder from pairs of images and reports."""

from pathlib import Path

from .. import objectives
from ..collators import ReportCollator
from ..context import StageContext
from ..growth import learn_vocabulary
from ..recipe import FineTune, MultiMedLM
from ..text.texts import Writings
from ..trainer import fit, group
from .common import Figures, backbone_groups, plan_of, report_rows
from .sentences import teach_sentences


def finetune(run: StageContext, stage: FineTune, folder: Path) -> Figures:
    model, languages = run.model, stage.languages or run.recipe.languages
    train, val = report_rows(run, languages, run.imaged[:, None], "an image with a report")
    if model.config.writes_sentences:  # its wording does not depend on the image, so the next text stage does all
        later = run.recipe.stages[run.recipe.stages.index(stage) + 1 :]
        repeated = any(isinstance(own, MultiMedLM) and not own.skip for own in later) and model.config.sentences
        return {} if repeated else teach_sentences(run, stage, folder)
    writings = Writings(run, run.recipe.languages)
    learn_vocabulary(run)
    bank = run.image_bank(stage)
    return fit(
        objectives.FineTuneObjective(model, bank.split),
        [group(model.decoder, model.m3fm.vision_projection), *backbone_groups(bank, stage)],
        ReportCollator(run, writings.of, languages, bank),
        plan_of(run, stage, train, per_row=len(languages)),
        val,
        stage,
        folder,
        run.recipe.seed,
    )
