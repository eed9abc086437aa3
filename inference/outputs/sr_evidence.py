"""The tags that tie a Structured Report to its images and their patient."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from pydicom import Dataset
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.valuerep import PN_DELIMS, TEXT_VR_DELIMS

from ...processing.io.archives import open_file
from ...processing.io.dicom_header import (
    GB18030,
    LATIN_1,
    UTF_8,
    declared_characters,
    is_dicom,
    read_header,
    real_characters,
)
from ...processing.io.images import HEAD_BYTES
from ...processing.io.limits import ImageReadError, reading

UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
NAMES = ("PatientName", "ReferringPhysicianName")
TEXTS = (*NAMES, "PatientID", "IssuerOfPatientID", "AccessionNumber", "StudyID", "StudyDescription")
DATES = ("PatientBirthDate", "StudyDate")
SEXES = {"M": "M", "MALE": "M", "男": "M", "F": "F", "FEMALE": "F", "女": "F", "O": "O"}
TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?")


class Evidence(NamedTuple):
    """
    Attributes:
        uids: The image's `UIDS`.
        tags: The patient's and the study's, as text. A date, time or sex that DICOM does not allow is left empty.
        characters: The character set that they are really in.
        pixels: A digest, since UIDs may not tell two images apart.
    """

    uids: dict[str, str]
    tags: dict[str, str]
    characters: tuple[str, ...]
    pixels: str

    def as_dataset(self) -> Dataset:
        """For highdicom, which refuses tags that a PACS accepts: it gets blank ones, and the real ones come later."""
        dataset = Dataset()
        for keyword, value in (self.uids | dict.fromkeys(self.tags, "")).items():
            setattr(dataset, keyword, value)
        return dataset

    def characters_for(self, texts: Sequence[str]) -> str:
        """The report's character set: one that keeps the bytes of the patient's name, if it also holds the `texts`."""
        if self.characters in ((GB18030,), ("GBK",)):
            return GB18030
        is_latin = self.characters == (LATIN_1,) and all(ord(letter) < 256 for text in texts for letter in text)
        return LATIN_1 if is_latin else UTF_8


def _date(value: str) -> str:
    with suppress(ValueError):
        return date.fromisoformat(re.sub(r"[-./]", "", value)).isoformat().replace("-", "")
    return ""


def _raw(header: Dataset, keyword: str) -> bytes:
    """Before pydicom decodes it by a character set that may be the wrong one."""
    element = header.get_item(keyword)
    return element.value if element is not None and isinstance(element.value, bytes) else b""


def _copied_tags(header: Dataset) -> tuple[dict[str, str], tuple[str, ...]]:
    raw = {keyword: _raw(header, keyword) for keyword in (*TEXTS, *DATES, "PatientSex", "StudyTime")}
    characters = real_characters(b" ".join(raw.values()), declared_characters(header))
    encodings = convert_encodings(list(characters))
    tags = {
        keyword: decode_bytes(value, encodings, PN_DELIMS if keyword in NAMES else TEXT_VR_DELIMS).rstrip("\0 ")
        for keyword, value in raw.items()
    }
    time = tags["StudyTime"].replace(":", "")
    tags |= {keyword: _date(tags[keyword]) for keyword in DATES}
    tags |= {"PatientSex": SEXES.get(tags["PatientSex"].upper(), ""), "StudyTime": time if TIME.fullmatch(time) else ""}
    return tags, characters


def read_evidence(path: str) -> Evidence | None:
    """None unless the file is DICOM with all of `UIDS`."""
    with suppress(ImageReadError), reading(path), open_file(path) as file:
        if not is_dicom(file.read(HEAD_BYTES)):
            return None
        file.seek(0)
        header, pixels = read_header(file), hashlib.sha256()
        while block := (header.buffer or file).read(2**20):
            pixels.update(block)
        uids = {keyword: str(header.get(keyword) or "") for keyword in UIDS}
        if all(uids.values()):
            return Evidence(uids, *_copied_tags(header), pixels.hexdigest())
    return None
