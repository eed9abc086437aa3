"""Find the studies in files, folders and ZIP archives."""

import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ...processing.io.archives import members
from ...processing.io.dicom_header import read_header
from ...processing.io.identity import conflict
from ...processing.io.limits import ImageReadError, reading, system_cause
from ...processing.io.other_formats import FOREIGN, ZIP_ARCHIVE
from ...processing.messages import Message
from ..outputs.formats import printable
from .grouping import assemble, split_if_in_doubt, study_key
from .headers import Header, inspect
from .loading import failed_study, name_some
from .study import Study

UNREADABLE_FOLDER = Message("the folder cannot be read: {0}", "无法读取文件夹：{0}")
NOT_ON_DISC = Message("it lists files that are not in its folder: {0}", "索引所列的文件不在其文件夹中：{0}")
NOTHING_FOUND = Message("no image, DICOM scan or NIfTI volume was found here", "未找到图像、DICOM 或 NIfTI 文件")
OTHER_PATIENT = Message(
    "Other files have this study's UID but other patient or study details; they are reported apart.",
    "另有文件与本检查的 UID 相同，但患者或检查信息不同，已分别报告。",
)
ANONYMOUS = Message(
    "Other images have this study's UID, but no tag shows that they are of the same patient; they are reported apart.",
    "另有图像与本检查的 UID 相同，但没有标签能表明属于同一患者，已分别报告。",
)
UNREADABLE_NEARBY = Message(
    "May be incomplete: its folder holds files that cannot be read: {0}.",
    "检查可能不完整：同一文件夹中有无法读取的文件：{0}。",
)

Notify = Callable[[str], None]


def _to_stderr(message: str) -> None:
    print(printable(message), file=sys.stderr)


def find_studies(paths: Iterable[str | os.PathLike[str]], notify: Notify = _to_stderr) -> Iterator[Study]:
    """The studies in the order of `paths`. Only headers are read here, and no fault is raised: `load` raises it.

    A named file is one study. In a folder, a ZIP archive or a DICOMDIR, DICOM files are grouped by patient and study,
    and any other image is one study. `notify` is told of skipped files, which nobody would take for a study.
    """
    for path in (os.fspath(given) for given in paths):
        if os.path.isdir(path):  # noqa: PTH112 - `Path("")` would be the working folder
            yield from _studies_among(path, notify)
        elif _is_dicomdir(path):
            yield from _studies_in_dicomdir(path, notify)
        elif (header := inspect(path)).error == ZIP_ARCHIVE:
            yield from _studies_in_archive(path, notify)
        else:
            yield assemble(path, [header], [])


def study_from_files(paths: Sequence[str]) -> Study:
    """One study of files that the caller says belong together, unless their tags say otherwise."""
    files = [os.fspath(path) for path in paths]
    if not files:
        raise ValueError("a study needs at least one file")
    headers = [inspect(path) for path in files]
    tagged = [header for header in headers if header.identity.visit and not header.ancillary]
    if cause := conflict([(header.identity, header.is_ct) for header in tagged]):
        return failed_study(files[0], files, cause)
    return assemble(files[0], headers, [])


def _is_dicomdir(path: str) -> bool:
    return Path(path).name.upper() == "DICOMDIR"


def _natural(name: str) -> list[str]:
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]


def _walk(top: str, faults: list[Study], skip: Callable[[str, str], None]) -> Iterator[str]:
    """Files in natural order. A folder is entered once, however many links lead to it."""

    def record(error: OSError) -> None:
        faults.append(failed_study(error.filename, [], UNREADABLE_FOLDER.format(system_cause(error))))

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
        yield failed_study(path, missing, NOT_ON_DISC.format(name_some(missing)))


def _studies_in_archive(path: str, notify: Notify) -> list[Study]:
    try:
        with reading(path):
            names = list(members(path))
    except ImageReadError as error:
        return [failed_study(path, [path], error.cause)]
    hidden = [name for name in names if any(part.startswith(".") for part in name.split("/"))]
    if hidden:
        notify(f"m3fm: skipped {len(hidden)} (hidden) in {path}: {name_some(hidden)}")
    shown = sorted(set(names) - set(hidden), key=_natural)
    return _studies_among(path, notify, [str(Path(path, name)) for name in shown])


def _studies_among(top: str, notify: Notify, files: Sequence[str] | None = None) -> list[Study]:
    skipped: dict[str, list[str]] = defaultdict(list)
    others: list[Study] = []
    groups: dict[object, list[Header]] = defaultdict(list)
    for path in _walk(top, others, lambda why, path: skipped[why].append(path)) if files is None else files:
        if Path(path).name.startswith("."):
            skipped["hidden"].append(path)
        elif _is_dicomdir(path):
            skipped["an index; the files themselves are read"].append(path)
        elif (header := inspect(path)).is_stray:
            skipped["not an image"].append(path)
        elif header.error == ZIP_ARCHIVE:
            others += _studies_in_archive(path, notify)
        else:
            groups[study_key(header)].append(header)

    with_images = {header.study for group in groups.values() for header in group if not header.ancillary} - {""}
    wanted = []
    for group in groups.values():
        if group[0].study in with_images and all(header.ancillary for header in group):
            for header in group:
                skipped[str(header.ancillary)].append(header.path)
        else:
            wanted += split_if_in_doubt(group)
    for reason, paths in skipped.items():
        notify(f"m3fm: skipped {len(paths)} ({reason}): {name_some(paths)}")
    return _name_and_assemble(top, wanted) + others or [failed_study(top, [], NOTHING_FOUND)]


def _name_and_assemble(top: str, groups: list[list[Header]]) -> list[Study]:
    """A study of several files goes by its folder if no other such study does, and else by its first file."""
    folders = [os.path.commonpath({os.path.dirname(h.path) for h in group}) or "." for group in groups]  # noqa: PTH120
    sharing = Counter(folder for folder, group in zip(folders, groups, strict=True) if len(group) > 1)
    alike = Counter(study_key(group[0]) for group in groups)
    identities = defaultdict(set)
    orphans = defaultdict(list)  # too damaged to say which study they are of
    for first, *_ in groups:
        identities[first.study].add(first.identity)
        if first.error and not first.study and first.error not in FOREIGN:
            orphans[Path(first.path).parent].append(first.path)

    studies = []
    for folder, group in zip(folders, groups, strict=True):
        first = group[0]
        warnings: list[str] = []
        if first.study and len(identities[first.study]) > 1:
            warnings.append(OTHER_PATIENT)
        if alike[study_key(first)] > 1:
            warnings.append(ANONYMOUS)
        if first.is_dicom and (nearby := orphans.get(Path(first.path).parent)):
            warnings.append(UNREADABLE_NEARBY.format(name_some(nearby)))
        by_folder = len(group) > 1 and sharing[folder] == 1
        name = (top if Path(folder) == Path(top) else folder) if by_folder else first.path
        studies.append(assemble(name, group, warnings))
    return studies
