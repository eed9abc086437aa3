"""Take files in. Each is on disk, and its study in the queue, before its sender is told so."""

import hashlib
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

from ..inference.studies.grouping import study_key
from ..inference.studies.headers import Header, inspect
from ..processing.io.archives import open_file
from ..processing.io.dicom_header import Tags, read_header
from ..processing.io.limits import reading
from .faults import NO_ROOM, QUEUE_FULL, TOO_MANY_FILES, RefusedError, log
from .records import title_of
from .store import Store, sync_folder

MAX_WAITING = 10_000  # studies
MAX_FILES = 20_000  # of one study
MIN_FREE_BYTES = 500 * 10**6  # left for the drafts of what has been taken in
MAX_MEMORY_BYTES = 10**9  # of a store that is in memory
NAME_BYTES, NAME_PARTS = 120, 6
HOLD_SECONDS = 600


class Arrival(NamedTuple):
    """A file that is written, but not yet in its study's folder."""

    name: str
    path: Path
    size: int
    digest: str
    header: Header


@dataclass
class Receipt:
    """`studies` are the ids of those that the files belong to. `skipped` counts files that no draft would read."""

    studies: list[str] = field(default_factory=list)
    skipped: int = 0


@dataclass
class Intake:
    """
    Args:
        settle: Seconds without a new image after which a DICOM study is drafted.
    """

    store: Store
    settle: float = 0

    def add(
        self,
        files: Iterable[tuple[str, BinaryIO]],
        owner: str = "",
        complete: bool = False,
        transfer: str | None = None,
    ) -> Receipt:
        """
        Store all of the named files, or none.

        Args:
            complete: Their studies are whole, so need not settle.
            transfer: The DICOM association that brings them, if any. `end_transfer` must follow.
        """
        receipt, arrivals = Receipt(), []
        with TemporaryDirectory(dir=self.store.incoming) as scratch:
            for number, (name, source) in enumerate(files):
                self.check_room()
                arrival = _write(source, safe_name(name), Path(scratch, str(number)), self.store.is_lasting)
                if arrival.header.ancillary or arrival.header.is_stray or _parts(name)[-1].startswith("."):
                    receipt.skipped += 1
                else:
                    arrivals.append(arrival)
            with ExitStack() as undo:
                with self.store.transaction():
                    folders = [self._file(arrival, owner, complete, transfer, undo) for arrival in arrivals]
                    receipt.studies = list(dict.fromkeys(folders))
                undo.pop_all()
        return receipt

    def check_room(self) -> None:
        in_memory = 0 if self.store.is_lasting else self.store.size()
        if shutil.disk_usage(self.store.root).free < MIN_FREE_BYTES or in_memory > MAX_MEMORY_BYTES:
            raise RefusedError(507, NO_ROOM)

    def end_transfer(self, transfer: str, whole: bool) -> None:
        """After a transfer that broke off, its studies may lack images, so their reports wait for the rest."""
        hold_until = 0 if whole else time.time() + HOLD_SECONDS
        self.store.rows("UPDATE folders SET transfer = NULL, hold_until = ? WHERE transfer = ?", hold_until, transfer)

    def resume(self) -> None:
        """After a start: no image could come while the server was down, so that time does not count as settling."""
        for row in self.store.rows("SELECT DISTINCT transfer FROM folders WHERE transfer IS NOT NULL"):
            self.end_transfer(row["transfer"], whole=False)
        self.store.rows("UPDATE folders SET due = ? WHERE due IS NOT NULL", time.time() + self.settle)

    def _file(self, arrival: Arrival, owner: str, complete: bool, transfer: str | None, undo: ExitStack) -> str:
        """Move a file to its study's folder, unless it is there already, and return the folder's id."""
        store, now = self.store, time.time()
        shared = study_key(arrival.header)
        is_alone = shared == (arrival.header.path,)
        key = hashlib.sha256(repr((owner, arrival.digest if is_alone else shared)).encode()).hexdigest()
        found = store.row("SELECT id FROM folders WHERE key = ?", key)
        folder = found["id"] if found else self._new_folder(key, owner, arrival)
        if not found:
            undo.callback(store.remove_files, folder)
        if transfer:  # a study's report is held until its sender has finished, or gone on to another study
            store.rows("UPDATE folders SET hold_until = 0 WHERE transfer = ? AND hold_until", transfer)
            store.rows(
                "UPDATE folders SET transfer = ?, hold_until = ? WHERE id = ?", transfer, now + HOLD_SECONDS, folder
            )
        due = now if complete or is_alone else now + self.settle

        if store.row("SELECT 1 FROM files WHERE folder = ? AND digest = ?", folder, arrival.digest):
            store.rows("UPDATE folders SET due = ? WHERE id = ? AND due IS NOT NULL", due, folder)
            return folder
        name = self._name_in(folder, arrival)
        if not (path := store.images / folder / name).exists():
            undo.callback(path.unlink, missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        arrival.path.replace(path)
        for parent in Path(folder, name).parents if store.is_lasting else ():
            sync_folder(store.images / parent)
        store.rows("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", folder, name, arrival.size, arrival.digest)
        store.rows(
            "UPDATE folders SET revision = revision + 1, attempts = 0, last_arrival = ?, due = ? WHERE id = ?",
            *(now, due, folder),
        )
        return folder

    def _new_folder(self, key: str, owner: str, arrival: Arrival) -> str:
        store, folder, now = self.store, secrets.token_hex(8), time.time()
        if store.row("SELECT count(*) FROM folders WHERE due IS NOT NULL")[0] >= MAX_WAITING:
            raise RefusedError(503, QUEUE_FULL)
        title = title_of(_tags(arrival) if store.is_lasting else {}, arrival.name)
        store.rows(
            "INSERT INTO folders (id, key, owner, title, received, last_arrival) VALUES (?, ?, ?, ?, ?, ?)",
            *(folder, key, owner, title, now, now),
        )
        store.rows("INSERT INTO studies (id, folder, title, state) VALUES (?1, ?1, ?2, 'waiting')", folder, title)
        log.info("study %s: arriving", folder)
        return folder

    def _name_in(self, folder: str, arrival: Arrival) -> str:
        """A free name; or that of a copy which was cut short, as when a watched file was still being written."""
        if self.store.row("SELECT count(*) FROM files WHERE folder = ?", folder)[0] >= MAX_FILES:
            raise RefusedError(413, TOO_MANY_FILES)
        name, copy = arrival.name, 1
        while taken := self.store.row("SELECT size, digest FROM files WHERE folder = ? AND name = ?", folder, name):
            if taken["size"] < arrival.size and _digest(arrival.path, taken["size"]) == taken["digest"]:
                break
            copy += 1
            name = f"({copy})/{arrival.name}"
        return name


def _parts(name: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", name) if part.strip(".")] or ["_"]


def safe_name(name: str) -> str:
    """A relative path as near as can be to the sender's. Its folders are kept, as they tell anonymous scans apart."""
    parts = (part.encode(errors="replace")[-NAME_BYTES:].decode(errors="ignore") for part in _parts(name)[-NAME_PARTS:])
    return "/".join(re.sub(r'^\.|[:*?"<>|\x00-\x1f]', "_", part) for part in parts)


def _write(source: BinaryIO, name: str, folder: Path, lasting: bool) -> Arrival:
    folder.mkdir()
    with (path := folder / Path(name).name).open("xb") as target:
        shutil.copyfileobj(source, target)
        target.flush()
        if lasting:
            os.fsync(target.fileno())
        size = target.tell()
    return Arrival(name, path, size, _digest(path, size), inspect(str(path)))


def _digest(path: Path, size: int) -> str:
    """Of the first `size` bytes."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(min(size - file.tell(), 2**20)):
            digest.update(block)
    return digest.hexdigest()


def _tags(arrival: Arrival) -> dict[str, Any]:
    if not arrival.header.study:
        return {}
    with reading(None), open_file(str(arrival.path)) as file:
        header = Tags(read_header(file))
        return {key: str(header.get(key) or "") for key in ("PatientName", "PatientID", "StudyDate", "AccessionNumber")}
