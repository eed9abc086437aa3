"""A draft as a DICOM Structured Report in its study. This is the only output that carries patient identifiers."""

import json
import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import DataElement, config
from pydicom.datadict import dictionary_VR
from pydicom.uid import generate_uid

from ... import __version__
from ...processing.io.limits import silence
from ...processing.messages import Message
from .formats import Record
from .sr_content import SCHEME, report_content
from .sr_evidence import read_evidence

SERIES_NUMBER = 9001
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
NOT_DICOM = Message(
    "the input is not DICOM with study, series and instance UIDs", "输入不是带有检查、序列和实例 UID 的 DICOM 文件"
)
INVALID_UIDS = Message("the images' UIDs are not valid DICOM", "图像的 UID 不符合 DICOM 标准")


def _model_name(name: str) -> str:
    """A Hub name whole; of a folder, only its own name, as the rest of its path is the user's business."""
    if not HUB_NAME.fullmatch(name) or Path(name).exists():
        name = PureWindowsPath(name).name  # it splits at either kind of slash
    return f"M3FM ({name})" if name else "M3FM"


def write_structured_report(record: Record, folder: Path, settings: Mapping[str, Any]) -> Path:
    """
    Write a record into `folder`. The same images, report and `settings` give the same UID, so a rerun doubles nothing.

    `settings["weights"]`, a digest of the model, becomes part of the algorithm's version.

    Raises:
        ValueError: the study is not DICOM, or its UIDs cannot be copied.
    """
    images = {path: image for path in record["files"] if (image := read_evidence(path))}
    if not images:
        raise ValueError(NOT_DICOM)
    seed = json.dumps([settings, list(images.values()), record["reports"], record.get("priority")])
    instance = generate_uid(entropy_srcs=[seed, "instance"])
    path = folder / f"{instance}.dcm"
    if path.exists():
        return path

    first, version = next(iter(images.values())), "+".join(filter(None, [__version__, settings.get("weights")]))
    with silence:  # pydicom's warnings quote the patient's tags
        try:
            document = sr.ComprehensiveSR(
                evidence=[image.as_dataset() for image in images.values()],
                content=report_content(record, images, _model_name(record["model"]), version),
                series_instance_uid=generate_uid(entropy_srcs=[seed, "series"]),
                series_number=SERIES_NUMBER,
                sop_instance_uid=instance,
                instance_number=1,
                manufacturer="M3FM",
                software_versions=version,
                series_description="Unverified draft report",
                coding_schemes=[CodingSchemeIdentificationItem(SCHEME, name="M3FM's own codes")],
                is_verified=False,
                is_final=False,
            )
        except (ValueError, TypeError):
            raise ValueError(INVALID_UIDS) from None
        for keyword, value in first.tags.items():  # an ID that is too long must still match the images'
            document.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
        texts = [element.value for element in document.iterall() if element.keyword == "TextValue"]
        document.SpecificCharacterSet = first.characters_for(texts)
        partial = folder / f".{instance}.partial"
        document.save_as(partial, enforce_file_format=True)
    return partial.replace(path)
