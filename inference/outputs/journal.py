"""An output file that a killed run can resume.

A hidden journal beside it holds the run's settings, and then each record's study, length and checksum. An entry is
written before its record, so every byte of the output is accounted for, and a record cut short is known as such.
"""

import hashlib
import json
import os
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from ...processing.io.archives import content_digest
from ..studies.study import Study

KIND, VERSION = "m3fm report journal", 2


def study_id(study: Study) -> str:
    """Of the files' absolute paths and their content. Take it before the study is loaded, which may narrow them."""
    paths = study.files or [study.input]
    files = [(os.path.abspath(path), content_digest(path).hex()) for path in paths]  # noqa: PTH100 - links stay apart
    return hashlib.sha256(json.dumps(files).encode()).hexdigest()[:32]


def _journal_path(output: Path) -> Path:
    return output.with_name(f".{output.name}.journal")


def _settings_in(journal: Path) -> dict[str, Any] | None:
    try:
        with journal.open("rb") as file:
            first = json.loads(file.readline(2**16))
    except (FileNotFoundError, ValueError):
        return None
    return first if isinstance(first, dict) and first.get("kind") == KIND else None


def check_output(output: Path, resume: bool) -> None:
    """Refuse any existing file but one that this command wrote and is asked to resume."""
    journal = _journal_path(output)
    ours = _settings_in(journal) is not None
    if not output.parent.is_dir():
        raise ValueError(f"{output}: its folder does not exist")
    if journal.exists() and journal.stat().st_size and not ours:
        raise ValueError(f"{journal} is in the way of the output's journal: name another output")
    if os.path.lexists(output) and not ours:
        raise ValueError(f"{output} exists and is not the output of an earlier run: name another file")
    if os.path.lexists(output) and not resume:
        raise ValueError(f"{output} exists: pass --resume to continue it, or name another file")


class Results:
    """`done` counts the studies that are already written, by `study_id`; `failed` holds those that are errors."""

    def __init__(self, output: BinaryIO, journal: BinaryIO) -> None:
        self._output, self._journal = output, journal
        self.done: Counter[str | None] = Counter()
        self.failed: set[str] = set()

    def write(self, text: str, study: str | None = None, failed: bool = False) -> None:
        data = text.encode()
        self._journal.write(json.dumps([study, len(data), zlib.crc32(data), failed]).encode() + b"\n")
        self._journal.flush()
        self._output.write(data)
        self._output.flush()

    def recover(self) -> int:
        """Cut both files back to the last whole record, and return the number of entries that are left."""
        self._output.seek(0)
        self._journal.seek(0)
        entries, output_end, journal_end, intact = 0, 0, len(self._journal.readline()), True
        for line in self._journal:
            if not line.endswith(b"\n"):
                break
            study, length, checksum, failed = json.loads(line)
            data = self._output.read(length)
            if len(data) < length:
                break
            intact = intact and zlib.crc32(data) == checksum
            self.done[study] += 1
            self.failed.update([study] if failed else [])
            entries, output_end, journal_end = entries + 1, output_end + length, journal_end + len(line)
        if not intact or self._output.read(1):
            raise ValueError(f"{self._output.name} was changed after it was written, so it cannot be resumed")
        self._output.truncate(output_end)
        self._journal.truncate(journal_end)
        return entries


@contextmanager
def open_results(output: Path, resume: bool, settings: dict[str, Any], preamble: str) -> Iterator[Results]:
    """Start `output`, or continue it if it was written with the same `settings`."""
    journal, settings = _journal_path(output), {"kind": KIND, "version": VERSION, **settings}
    try:
        lock = FileLock(journal.with_suffix(".lock")).acquire(timeout=0)
    except Timeout:
        raise ValueError(f"{output} is being written by another run") from None
    with lock:
        check_output(output, resume)
        if not output.exists():
            journal.write_text(json.dumps(settings) + "\n", encoding="utf-8")
        earlier = _settings_in(journal) or {}
        if earlier.get("version") != VERSION:
            raise ValueError(f"{output} was written by another version of m3fm: name another file")
        if changed := [name for name, value in settings.items() if earlier.get(name) != value]:
            detail = ", ".join(f"{name} {earlier.get(name)!r}" for name in changed)
            raise ValueError(f"{output} was written with other settings ({detail}): name another file")
        with output.open("a+b") as output_file, journal.open("a+b") as journal_file:
            results = Results(output_file, journal_file)
            if not results.recover():
                results.write(preamble)
            yield results
