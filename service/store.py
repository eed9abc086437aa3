"""Where the service keeps things: a SQLite database, and beside it the images as they came."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock, Timeout

FORMAT_VERSION = 1
DATABASE = "worklist.sqlite"
STORAGE_FAULTS = (OSError, sqlite3.OperationalError)  # such as a full disk


class Store:
    """
    Args:
        root: The store's folder, which is made if need be. Without one, the database is in memory, and files lie in a
            temporary folder until they are read.
    """

    def __init__(self, root: Path | None = None) -> None:
        self.is_lasting = root is not None
        self._lock = threading.RLock()
        with ExitStack() as resources:
            if root is None:
                self.root = Path(resources.enter_context(TemporaryDirectory(prefix="m3fm-upload-"))).resolve()
            else:
                self.root = root.resolve()
                resources.callback(_claim(self.root).release)
            self.images, self.incoming = self.root / "images", self.root / "incoming"
            self._db = _connect(self.root / DATABASE if self.is_lasting else ":memory:")
            resources.callback(self._db.close)
            self._remove_leftovers()
            self._resources = resources.pop_all()

    def _remove_leftovers(self) -> None:
        """A kill leaves files that were never acknowledged, and folders that were being deleted."""
        shutil.rmtree(self.incoming, ignore_errors=True)
        for folder in (self.images, self.incoming):
            folder.mkdir(mode=0o700, exist_ok=True)
        kept = {row["id"] for row in self.rows("SELECT id FROM folders WHERE key IS NOT NULL")}
        for folder in self.images.iterdir():
            if folder.name not in kept:
                shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is done inside is on disk when it ends, or none is. Other threads wait."""
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def rows(self, statement: str, *values: Any) -> list[sqlite3.Row]:
        with self._lock:
            return self._db.execute(statement, values).fetchall()

    def row(self, statement: str, *values: Any) -> Any:
        """The first row, or None."""
        return next(iter(self.rows(statement, *values)), None)

    def size(self) -> int:
        """The bytes of the database that are in use."""
        return self.row(
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )[0]

    def remove_files(self, folder: str) -> None:
        shutil.rmtree(self.images / folder, ignore_errors=True)

    def close(self) -> None:
        with self._lock:
            self._resources.close()


def _claim(root: Path) -> FileLock:
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(root / ".lock", thread_local=False)
    if not (root / DATABASE).exists() and any(not path.name.startswith((".", "lost+found")) for path in root.iterdir()):
        raise ValueError(f"{root} holds other files: name a new or empty folder for the store")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ValueError(f"{root} is in use by another `m3fm serve`") from None
    (root / DATABASE).touch(mode=0o600)
    return lock


def _connect(path: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    try:
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version not in (0, FORMAT_VERSION):
            raise sqlite3.DatabaseError(f"its format is {version}, and this m3fm reads format {FORMAT_VERSION}")
        for setting in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "temp_store=2"):
            db.execute(f"PRAGMA {setting}")
        if not version:
            schema = files(__package__).joinpath("schema.sql").read_text("utf-8")
            db.executescript(f"BEGIN; {schema} PRAGMA user_version={FORMAT_VERSION}; COMMIT;")
    except sqlite3.DatabaseError as error:
        db.close()
        raise ValueError(f"{path} cannot be opened: {error}") from None
    return db


def sync_folder(folder: Path) -> None:
    """Put a folder's list of names on disk. Windows has no call for it."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
