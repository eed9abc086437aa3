"""From a user's files to one study's record and pictures."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch

from ..inference.drafter import Drafter, EncodedStudy, Record
from ..inference.studies.discovery import find_studies
from ..inference.studies.loading import FailedStudy, name_some
from ..inference.studies.study import Study, View
from .pictures import Picture, make_picture

MOST_SHOWN = 6
SEVERAL_STUDIES = "the page drafts one study at a time"


def draft_upload(drafter: Drafter, path: Path) -> tuple[Record, list[Picture]]:
    """Draft the one study in a file or folder. Files go by their bare names. A refusal raises `ValueError`."""
    folder = path if path.is_dir() else path.parent
    names = sorted(file.name for file in folder.iterdir()) if path == folder else [path.name]

    def bare(text: str) -> str:
        return text.replace(f"{folder}{os.sep}", "").replace(str(folder), name_some(names))

    try:
        record, pictures = _draft(drafter, _one_study(drafter, folder / names[0] if len(names) == 1 else folder))
    except ValueError as error:
        raise ValueError(bare(str(error))) from None
    record |= {key: [bare(text) for text in record[key]] for key in ("files", "key_slices", "warnings")}
    record["input"] = name_some(record["files"])
    record["model"] = Path(drafter.name).name if Path(drafter.name).is_dir() else drafter.name
    return record, [replace(picture, name=bare(picture.name)) for picture in pictures]


def _one_study(drafter: Drafter, path: Path) -> Study:
    """Files are grouped as `m3fm report` groups a folder, so two patients never share a report."""
    notes: list[str] = []
    studies = [drafter.as_read(study) for study in find_studies([path], notes.append)]
    readable = [study for study in studies if not isinstance(study, FailedStudy)]
    if len(readable) > 1:
        raise ValueError(f"{SEVERAL_STUDIES}, and these files make {len(readable)}")
    study = (readable or studies)[0]
    study.warnings += [note.removeprefix("m3fm: ") for note in notes]
    failed = [other for other in studies if isinstance(other, FailedStudy) and other is not study]
    if failed:
        study.warnings.append(f"Not read: {name_some([f'{other.input} ({other.error})' for other in failed])}.")
    return study


def _draft(drafter: Drafter, study: Study) -> tuple[Record, list[Picture]]:
    first_views: list[View] = []

    def load() -> Iterator[View]:
        for view in study.load():
            if len(first_views) < MOST_SHOWN:
                first_views.append(view)
            yield view

    ((seen,),) = drafter.read([replace(study, load=load)])
    (record,) = drafter.records([seen], drafter.languages)
    if "error" in record:
        raise ValueError(f"{record['input']}: {record['error']}")
    shown = _names_to_show(seen, record)
    views = first_views if len(seen.names) <= MOST_SHOWN else study.load()  # a long series is not held in memory
    return record, [_picture(drafter, view) for view in views if view.name in shown]


def _names_to_show(seen: EncodedStudy, record: Record) -> list[str]:
    """A volume's key slices, or its middle one if it has none; otherwise the first views that the model could read."""
    usable = [seen.views[index].name for index in seen.reading.assessments[0].views]
    return (record["key_slices"] or [usable[len(usable) // 2]]) if seen.study.is_volume else usable[:MOST_SHOWN]


@torch.inference_mode()
def _picture(drafter: Drafter, view: View) -> Picture:
    (maps,) = drafter.model.heat_maps(drafter.processor(images=view.grey, return_tensors="pt").pixel_values)
    return make_picture(view.name, view.grey, {name: heat.float().cpu().numpy() for name, heat in maps.items()})
