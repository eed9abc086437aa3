"""The patient ids inside DICOM files, which can show a leak that the manifest's own ids hide."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from datasets import Dataset

from ...processing.io.dicom_header import is_dicom, read_header
from ...processing.io.dicom_tags import text
from ...processing.io.images import HEAD_BYTES
from ...processing.io.limits import ImageReadError, reading
from .faults import cells

PLAIN_PICTURES = (".png", ".jpg", ".jpeg", ".webp")  # not opened, as a manifest may list a million
PLACEHOLDER = re.compile(
    r"[\W_0X]*|ANON(?:YM[A-Z]*)?|UNKNOWN|NONE|NULL|N/?A|NO ?ID|REMOVED|DE-?IDENTIFIED|PATIENT(?: ?ID)?|匿名"
)
MOST_ROWS_OF_A_SOLE_ID = 20  # an id that is every file's, in more rows than this, is an anonymiser's


def dicom_patients(dataset: Dataset) -> list[list[str]]:
    """For each row, the patient ids in its DICOM files."""
    found = [sorted(_ids(paths)) for _, paths in cells(dataset, "images")]
    is_sole = len({patient for ids in found for patient in ids}) == 1
    return [[] for _ in found] if is_sole and sum(map(bool, found)) > MOST_ROWS_OF_A_SOLE_ID else found


def _ids(paths: Iterable[str]) -> set[str]:
    ids = set()
    for path in paths:
        if not path.lower().endswith(PLAIN_PICTURES) and Path(path).is_file():
            # A file that cannot be read is another check's fault.
            with suppress(ImageReadError), reading(path), Path(path).open("rb") as file:
                if is_dicom(file.read(HEAD_BYTES)):
                    file.seek(0)
                    ids.add(text(read_header(file), "PatientID"))
    return {patient for patient in ids if not PLACEHOLDER.fullmatch(patient)}
