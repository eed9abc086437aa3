"""Whose image a DICOM file is, and of which examination. Files that disagree on it never share a report."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..messages import Message
from .archives import open_file
from .dicom_header import Tags, is_dicom, read_header
from .dicom_tags import age_in_years, ancillary_kind, is_ct, text
from .limits import ImageReadError, reading

# What anonymisers put in place of a name or an ID, once all but letters and digits are taken out.
PLACEHOLDER = re.compile(
    r"(ANON[A-Z]*|UNKNOWN|UNNAMED|NONE|NULL|NAME|NA|NO|REMOVED|REDACTED|DEID[A-Z]*|HIDDEN|PATIENT|ID|"
    r"JOHN|JANE|DOE|X|0|匿名|无名氏?|未知|患者)*+"
)
OTHER_CLUES = ("StudyTime", "StudyID", "PatientWeight", "PatientSize", "InstitutionName", "StationName")
TWO_PATIENTS = Message("the files are of more than one patient", "这些文件属于不止一位患者")
TWO_STUDIES = Message("the files are of more than one study", "这些文件属于不止一次检查")
TWO_MODALITIES = Message("the files mix CT with radiographs", "这些文件混有 CT 和X线片")


class Identity(NamedTuple):
    """
    Each field is empty where the tags say nothing. None holds a name or an ID in the clear.

    Attributes:
        person: A digest of the ID, the name and the birth date.
        is_anonymous: Whether the ID and the name are blank, or the same for everyone.
        traits: The ID's issuer, the sex and the age.
        visit: The study's UID, its date, and its accession number.
        clues: For an anonymous image, whatever else may tell two people apart.
    """

    person: bytes = b""
    is_anonymous: bool = True
    traits: tuple[str, ...] = ()
    visit: tuple[str, ...] = ()
    clues: tuple[str, ...] = ()


def identity_of(tags: Tags) -> Identity:
    names = [str(tags.get("PatientID") or "").strip(), text(tags, "PatientName").rstrip("^= ")]
    person = [*names, text(tags, "PatientBirthDate")]
    is_anonymous = all(PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", name.upper())) for name in names)
    sex = text(tags, "PatientSex")
    return Identity(
        hashlib.sha256(ascii(person).encode()).digest() if any(person) else b"",
        is_anonymous,
        (text(tags, "IssuerOfPatientID"), "" if sex in ("O", "U") else sex, str(age_in_years(tags) or "")),
        tuple(text(tags, keyword) for keyword in ("StudyInstanceUID", "StudyDate", "AccessionNumber")),
        tuple(text(tags, keyword) for keyword in OTHER_CLUES) if is_anonymous else (),
    )


def _differ(rows: Iterable[Sequence[object]]) -> bool:
    """Whether any column holds two values, besides empty ones."""
    return any(len(set(filter(None, column))) > 1 for column in zip(*rows, strict=True))


def conflict(images: Sequence[tuple[Identity, bool]]) -> Message | None:
    """Why images cannot be one study, though their user says so. Each is given as its identity and whether it is CT."""
    identities = [identity for identity, _ in images]
    if _differ((identity.person, *identity.traits) for identity in identities):
        return TWO_PATIENTS
    if _differ(identity.visit for identity in identities) or _differ(i.clues for i in identities if i.clues):
        return TWO_STUDIES
    return TWO_MODALITIES if len({ct for _, ct in images}) > 1 else None


def check_one_study(sources: Sequence[Any]) -> None:
    """Raise `ImageReadError` if the tags of the DICOM files among the images show that they are not one study's."""
    paths = [os.fsdecode(source) for source in sources if isinstance(source, str | os.PathLike)]
    images: dict[str, tuple[Identity, bool]] = {}
    for path in paths if len(paths) > 1 else ():
        with suppress(ImageReadError), reading(path), open_file(path) as file:  # reading the image will raise it
            if is_dicom(file.read(132)):
                file.seek(0)
                if not ancillary_kind(tags := Tags(read_header(file))):
                    images[path] = identity_of(tags), is_ct(tags)
    if cause := conflict(list(images.values())):
        raise ImageReadError(cause, next(iter(images)))
