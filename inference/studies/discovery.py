"""Find the studies in files and folders."""

import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ...processing.io.dicom import read_header
from ...processing.io.limits import EMPTY, IRREGULAR, UNKNOWN_FORMAT, ImageReadError, reading
from ..outputs.formats import printable
from .grouping import assemble, study_key
from .headers import Header, inspect
from .loading import failed_study, name_some
from .study import Study

# A file so named that cannot be read is an error; any other that is not an image is a stray.
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".jp2", ".dcm", ".dicom", ".ima")
SCAN_SUFFIXES = (*IMAGE_SUFFIXES, ".nii", ".nii.gz")

Notify = Callable[[str], None]


def _to_stderr(message: str) -> None:
    print(printable(message), file=sys.stderr)


def find_studies(paths: Iterable[str | os.PathLike[str]], notify: Notify = _to_stderr) -> Iterator[Study]:
    """The studies in the order of `paths`. Only headers are read here, and no fault is raised: `load` raises it.

    A named file is one study. In a folder or DICOMDIR, DICOM files are grouped by patient and study, and any other
    image is one study. `notify` is told of skipped files that belong to no study.
    """
    for path in (os.fspath(given) for given in paths):
        if os.path.isdir(path):  # noqa: PTH112 - `Path("")` would be the working folder
            yield from _studies_among(path, notify)
        elif _is_dicomdir(path):
            yield from _studies_in_dicomdir(path, notify)
        else:
            yield assemble(path, [inspect(path)], [])


def study_from_files(paths: Sequence[str]) -> Study:
    """One study of files that the caller says belong together, unless their tags say otherwise."""
    files = [os.fspath(path) for path in paths]
    if not files:
        raise ValueError("a study needs at least one file")
    headers = [inspect(path) for path in files]
    tagged = [header for header in headers if header.is_dicom and not header.ancillary]
    for values, cause in (
        ({header.patient for header in tagged if header.patient}, "are of more than one patient"),
        ({header.study for header in tagged if header.study}, "are of more than one study"),
        ({header.is_ct for header in tagged if not header.error}, "mix CT with radiographs"),
    ):
        if len(values) > 1:
            return failed_study(files[0], files, f"the files {cause}")
    return assemble(files[0], headers, [])


def _is_dicomdir(path: str) -> bool:
    return Path(path).name.upper() == "DICOMDIR"


def _natural(name: str) -> list[str]:
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]


def _walk(top: str, faults: list[Study], skip: Callable[[str, str], None]) -> Iterator[str]:
    """Files in natural order. A folder is entered once, however many links lead to it."""

    def record(error: OSError) -> None:
        faults.append(failed_study(error.filename, [], f"the folder cannot be read: {error.strerror}"))

    seen = set()
    above = set(Path(top).resolve().parents)
    for folder, folders, names in os.walk(top, onerror=record, followlinks=True):
        real = Path(folder).resolve()
        if real in seen or real in above:
            skip("a link back to a folder", folder)
            folders.clear()
            continue
        seen.add(real)
        for name in [name for name in folders if name.startswith(".")]:
            skip("hidden", str(Path(folder, name)))
            folders.remove(name)
        folders.sort(key=_natural)
        yield from (str(Path(folder, name)) for name in sorted(names, key=_natural))


def _studies_in_dicomdir(path: str, notify: Notify) -> Iterator[Study]:
    """The files that an index lists. A disc mounted on Linux may show their names in another case."""
    folder = Path(path).parent
    try:
        with reading(path), Path(path).open("rb") as file:
            ids = [record.get("ReferencedFileID") for record in read_header(file).DirectoryRecordSequence]
            listed = [str(folder.joinpath(*([name] if isinstance(name, str) else name))) for name in ids if name]
    except ImageReadError as error:
        yield failed_study(path, [path], error.cause)
        return
    found = {name.casefold(): name for name in _walk(str(folder), [], lambda *_: None)}
    missing = [name for name in listed if name.casefold() not in found]
    present = [found[name.casefold()] for name in listed if name.casefold() in found]
    yield from _studies_among(path, notify, present)
    if missing:
        yield failed_study(path, missing, f"it lists files that are not in its folder: {name_some(missing)}")


def _stray_kind(header: Header) -> str | None:
    if header.is_dicom or not header.error or header.path.lower().endswith(SCAN_SUFFIXES):
        return None
    return "not an image" if header.error in (UNKNOWN_FORMAT, EMPTY, IRREGULAR) else None


def _studies_among(top: str, notify: Notify, files: Sequence[str] | None = None) -> list[Study]:
    skipped: dict[str, list[str]] = defaultdict(list)
    faults: list[Study] = []
    groups: dict[object, list[Header]] = defaultdict(list)
    for path in _walk(top, faults, lambda why, path: skipped[why].append(path)) if files is None else files:
        if Path(path).name.startswith("."):
            skipped["hidden"].append(path)
        elif _is_dicomdir(path):
            skipped["an index; the files themselves are read"].append(path)
        elif kind := _stray_kind(header := inspect(path)):
            skipped[kind].append(path)
        else:
            groups[study_key(header)].append(header)

    wanted = []
    for group in groups.values():
        if all(header.ancillary for header in group):
            for header in group:
                skipped[str(header.ancillary)].append(header.path)
        else:
            wanted.append(group)
    for reason, paths in skipped.items():
        notify(f"m3fm: skipped {len(paths)} ({reason}): {name_some(paths)}")
    studies = _name_and_assemble(top, wanted) + faults
    return studies or [failed_study(top, [], "no image, DICOM scan or NIfTI volume was found here")]


def _name_and_assemble(top: str, groups: list[list[Header]]) -> list[Study]:
    """A study of several files goes by its folder if no other such study does, and else by its first file."""
    folders = [os.path.commonpath([str(Path(h.path).parent) for h in group]) or "." for group in groups]
    sharing = Counter(folder for folder, group in zip(folders, groups, strict=True) if len(group) > 1)
    patients = defaultdict(set)
    orphans = defaultdict(list)  # too damaged to say which study they are of
    for first, *_ in groups:
        patients[first.study].add(first.patient)
        if first.error and not first.study:
            orphans[Path(first.path).parent].append(first.path)

    studies = []
    for folder, group in zip(folders, groups, strict=True):
        first, warnings = group[0], []
        if first.study and len(patients[first.study]) > 1:
            warnings.append("Other files have this study's UID but other patient details; they are reported apart.")
        if first.is_dicom and (nearby := orphans.get(Path(first.path).parent)):
            warnings.append(f"May be incomplete: its folder holds files that cannot be read: {name_some(nearby)}.")
        by_folder = len(group) > 1 and sharing[folder] == 1
        name = (top if Path(folder) == Path(top) else folder) if by_folder else first.path
        studies.append(assemble(name, group, warnings))
    return studies
