"""Run a recipe, stage by stage. Running it again continues where it stopped."""

import json
import logging
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from datasets import Dataset
from filelock import FileLock, Timeout
from transformers import set_seed
from transformers.utils.logging import disable_progress_bar

from ..checkpoint import load, save
from .building import starting_model
from .context import StageContext
from .data_requirements import check_enough_data, declare_languages
from .recipe import Recipe
from .sources import fingerprint, load_sources
from .stages.calibrate import calibrate
from .stages.classifier import classifier
from .stages.common import Figures
from .stages.encoder import encoder
from .stages.finetune import finetune
from .stages.joint import joint
from .stages.labels import labels
from .stages.margin import margin
from .stages.multimedclip import multimedclip
from .stages.multimedlm import multimedlm
from .stages.recalibrate import recalibrate
from .trainer import COMPLETE, processes

logger = logging.getLogger(__name__)

RECORD = "training.json"
WORK, SPENT = ".work", ".spent"
STAGES: dict[str, Callable[[StageContext, Any, Path], Figures]] = {
    "encoder": encoder,
    "classifier": classifier,
    "calibrate": calibrate,
    "recalibrate": recalibrate,
    "labels": labels,
    "multimedclip": multimedclip,
    "margin": margin,
    "multimedlm": multimedlm,
    "finetune": finetune,
    "joint": joint,
}


def train(recipe: Recipe, data: Path, output: Path, keep_work: bool = False, cache: Path | None = None) -> Path:
    """
    Train, and leave a checkpoint in `output`: a new or empty folder, or that of this same run, unfinished.

    Runs that name one `cache` share the features of frozen blocks. The caller deletes it.
    """
    state, work = processes(), output / WORK
    disable_progress_bar()  # of loading and saving; the stages keep theirs
    shutil.rmtree(output / SPENT, ignore_errors=True)  # of a run that was killed while it cleared up
    if output.exists() and any(output.iterdir()) and not work.is_dir():
        raise ValueError(f"{output} is not empty, and holds no unfinished run: choose another --output")
    rows = load_sources(recipe, data)
    state.wait_for_everyone()
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(work / f"lock-{state.process_index}", timeout=0):
            if state.is_main_process:
                _claim(work / "claim.json", {"recipe": recipe.model_dump(), "data": fingerprint(rows)})
            last = _run_stages(recipe, rows, work, cache)
            if state.is_main_process:
                for file in sorted(
                    last.iterdir(), key=lambda path: path.name == "config.json"
                ):  # loadable only when whole
                    shutil.copyfile(file, output / file.name)
    except Timeout:
        raise ValueError(f"another run is writing to {output}") from None
    state.wait_for_everyone()
    if state.is_main_process and not keep_work:
        shutil.rmtree(work.rename(output / SPENT))  # half of it must not pass for an unfinished run
    return output


def _claim(path: Path, claim: dict[str, Any]) -> None:
    """Stages that have saved nothing yet may change. Anything else makes it another run."""
    if path.exists():
        before = json.loads(path.read_text("utf-8"))
        saved = [*path.parent.glob("[0-9]*-*/done"), *path.parent.glob(f"[0-9]*-*/**/{COMPLETE}")]
        begun = max((int(file.relative_to(path.parent).parts[0].split("-")[0]) for file in saved), default=0)
        old, new = ({**c, "recipe": {**c["recipe"], "stages": c["recipe"]["stages"][:begun]}} for c in (before, claim))
        if begun and old != new:
            raise ValueError(f"{path.parents[1]} holds a run of another recipe or other data: choose another --output")
    path.with_suffix(".partial").write_text(json.dumps(claim), "utf-8")
    path.with_suffix(".partial").replace(path)


def _run_stages(recipe: Recipe, rows: Dataset, work: Path, cache: Path | None) -> Path:
    """Each stage starts from the folder that the one before saved, so a resumed run takes the same path."""
    state = processes()
    last: Path | None = None
    for number, stage in enumerate(recipe.stages, 1):
        folder = work / f"{number}-{stage.stage}"
        if not (folder / "done").is_dir():
            logger.info("Stage %d of %d: %s", number, len(recipe.stages), stage.stage)
            started = time.monotonic()
            set_seed(recipe.seed)
            model, processor = load(str(last)) if last else starting_model(recipe, rows)
            processor.image_processor.laterals |= any(source.views == "all" for source in recipe.sources)
            run = StageContext(recipe, rows, model.to(state.device), processor, work, cache)
            check_enough_data(run)
            figures = STAGES[stage.stage](run, stage, folder)
            if number == len(recipe.stages):
                declare_languages(run)
            if state.is_main_process:
                done = json.loads((last / RECORD).read_text("utf-8"))["stages"] if last else []
                done.append(
                    {
                        "settings": stage.model_dump(exclude={"trainer"}),
                        "minutes": round((time.monotonic() - started) / 60, 1),
                        "validation": figures,
                    }
                )
                save(
                    run.model,
                    run.processor,
                    folder / "done",
                    {RECORD: json.dumps({"format": 1, "stages": done}, indent=1)},
                )
            state.wait_for_everyone()
        last = folder / "done"
    assert last
    return last
