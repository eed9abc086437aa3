"""What a file may hold, and the one error that reading raises."""

import logging
import os
import stat
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

MAX_PIXELS = 50_000_000
MAX_FRAMES = 5_000
MAX_PAGES = 1_000  # of a TIFF file, which has to be walked to be counted
MAX_FILE_BYTES = 4 * 2**30
MAX_PACKED_BYTES = 2**28  # of what has to be in memory whole: a plain image's file, or a compressed frame
MAX_INFLATED_BYTES = 2**26  # of a deflated DICOM file, which has to be inflated to be measured

# Also in m3fm.errors: transformers copies a class's code when it saves, and fails on an import from another folder.
NOT_A_CHEST = "not a chest radiograph or chest CT"
NOT_FRONTAL = f"{NOT_A_CHEST} that the model reads: a lateral view, and it is validated on frontal ones only"
UNKNOWN_FORMAT = "not an image, DICOM or NIfTI file, or its header is corrupt"
EMPTY, IRREGULAR = "the file is empty", "not a regular file"


class ImageReadError(ValueError):
    """An image cannot be read. `cause` is the message without the file's name."""

    def __init__(self, cause: str, name: str | None = None) -> None:
        super().__init__(f"{name}: {cause}" if name else cause)
        self.cause = cause


def optional(module: str) -> Any:
    """Import a format's library on first use. An import statement would make every saved checkpoint require it."""
    return import_module(module)


def check_limit(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise ImageReadError(f"too large: over the limit of {limit:,} {unit}")


def check_shape(rows: int, columns: int, frames: int = 1) -> None:
    if min(rows, columns, frames) < 1:
        raise ImageReadError("the image has no pixels")
    check_limit(rows * columns, MAX_PIXELS, f"pixels ({columns} x {rows})")
    check_limit(frames, MAX_FRAMES, f"frames ({frames})")


def check_file(path: str) -> None:
    if "://" in path and not os.path.lexists(path):
        raise ImageReadError("addresses are not fetched: download the file first")
    status = Path(path).stat()
    if not stat.S_ISREG(status.st_mode):
        raise ImageReadError(IRREGULAR)
    if not status.st_size:
        raise ImageReadError(EMPTY)
    check_limit(status.st_size, MAX_FILE_BYTES, "bytes")


class _Silence:
    """Drops warnings and pydicom's log while any thread is inside. `catch_warnings` alone is not safe in threads."""

    def __init__(self) -> None:
        self._lock, self._inside, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                log, drop = logging.getLogger("pydicom"), lambda record: False
                log.addFilter(drop)
                self._undo.callback(log.removeFilter, drop)
                self._undo.enter_context(warnings.catch_warnings(action="ignore"))
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()


silence = _Silence()


@contextmanager
def reading(name: str | None) -> Iterator[None]:
    """Turn whatever a parser raises into an `ImageReadError`.

    Parsers quote the values that they reject, which may identify a patient, so their messages and warnings are dropped.
    """
    try:
        with silence:
            yield
    except ImageReadError as error:
        raise ImageReadError(error.cause, name) from None
    except ModuleNotFoundError as error:
        raise ImageReadError(f"reading this format needs the package {error.name}: install it", name) from None
    except Exception as error:
        refusal = error.strerror if isinstance(error, OSError) else None
        cause = refusal.lower() if refusal else f"the file is truncated or corrupt ({type(error).__name__})"
        raise ImageReadError(cause, name) from None
