"""Copy in what appears in a folder. It is looked through again and again, which also works on a network share."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from .faults import RefusedError, log, log_fault
from .intake import Intake

QUIET_SECONDS = 2.0  # a file that has not changed for this long is taken to be whole


class Watcher:
    """Nothing in `folder` is changed or deleted. Hidden files and links are passed over."""

    def __init__(self, intake: Intake, folder: Path, max_bytes: int) -> None:
        self.intake, self.store, self.folder, self.max_bytes = intake, intake.store, folder.resolve(), max_bytes
        if not self.folder.is_dir():
            raise ValueError(f"{folder} is not a folder")
        if self.folder.is_relative_to(self.store.root) or self.store.root.is_relative_to(self.folder):
            raise ValueError("the watched folder and the store must not lie one inside the other")
        self._first_seen: dict[str, float] = {}
        self._unreadable: set[str] = set()

    def look(self) -> None:
        new = {mark: (path, size) for mark, path, size in self._files() if not self._is_taken(mark)}
        now = time.monotonic()
        self._first_seen = {mark: self._first_seen.get(mark, now) for mark in new}
        self._unreadable &= new.keys()
        for mark, (path, size) in new.items():
            if now - self._first_seen[mark] >= QUIET_SECONDS and self._take(path, size, mark):
                self.store.rows("INSERT OR IGNORE INTO watched VALUES (?)", mark)

    def _is_taken(self, mark: str) -> bool:
        return bool(self.store.row("SELECT 1 FROM watched WHERE mark = ?", mark))

    def _files(self) -> Iterator[tuple[str, Path, int]]:
        """Each file, with a mark that changes when the file does."""
        self.folder.stat()  # a share that has gone is a fault, not an empty folder
        for parent, folders, names in os.walk(self.folder):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
                try:
                    status = path.lstat()
                except OSError:
                    continue
                if stat.S_ISREG(status.st_mode):
                    facts = repr((os.fsencode(path), status.st_size, status.st_mtime_ns))
                    yield hashlib.sha256(facts.encode()).hexdigest()[:32], path, status.st_size

    def _take(self, path: Path, size: int, mark: str) -> bool:
        """Whether the file is dealt with. One that cannot be opened is tried again, and holds up no other."""
        if size > self.max_bytes:
            log.warning("watching: passed over a file of %d bytes, which is over the limit", size)
            return True
        try:
            file = path.open("rb")
        except OSError as error:
            if mark not in self._unreadable:
                log_fault("watching: a file cannot be opened", error)
            self._unreadable.add(mark)
            return False
        try:
            with file:
                self.intake.add([(path.relative_to(self.folder).as_posix(), file)])
        except RefusedError as error:
            if error.status != 413:
                raise
            log_fault("watching: passed over a file", error)
        return True
