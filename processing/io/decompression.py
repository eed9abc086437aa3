"""Decode compressed DICOM frames in a child process, which runs this file.

On a corrupt stream the native decoders can abort, loop or write to standard error. Here that costs one file.
"""

import atexit
import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
from typing import Any

import numpy as np

TIMEOUT_SECONDS, PIXELS_A_SECOND = 20, 500_000  # a frame gets that long, and more by its size
JPEG_BASELINE, JPEG_EXTENDED = "1.2.840.10008.1.2.4.50", "1.2.840.10008.1.2.4.51"
# libjpeg fills in what is missing from a damaged stream, and only says so in words. A few spare bytes are normal.
DAMAGE = re.compile(rb"Corrupt JPEG data: (premature|bad|\d\d+ extraneous)|Premature end")


class _Worker:
    def __init__(self) -> None:
        self.notices = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.notices,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        )

    def ask(self, stream: bytes, options: dict[str, Any]) -> np.ndarray | None:
        assert self.process.stdin and self.process.stdout
        self.notices.truncate(0)
        seconds = TIMEOUT_SECONDS + options["rows"] * options["columns"] / PIXELS_A_SECOND
        timer = threading.Timer(seconds, self.process.kill)
        timer.start()
        try:
            pickle.dump((stream, options), self.process.stdin)
            self.process.stdin.flush()
            pixels = pickle.load(self.process.stdout)
        finally:
            timer.cancel()
        self.notices.seek(0)
        return None if DAMAGE.search(self.notices.read(2**16)) else pixels

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.notices.close()


_idle: dict[int, list[_Worker]] = {}  # by process id, as a forked data loader must not share its parent's pipes


@atexit.register
def _stop_workers() -> None:
    for worker in _idle.pop(os.getpid(), []):
        worker.stop()


def decompress(stream: bytes, options: dict[str, Any]) -> np.ndarray | None:
    """
    One frame's pixels, or None if the decoder failed, died or ran out of time. `options` are pydicom's.

    Threads that call at once get a process each.
    """
    idle, pixels = _idle.setdefault(os.getpid(), []), None
    try:
        worker = idle.pop()
    except IndexError:
        worker = _Worker()
    try:
        pixels = worker.ask(stream, options)
    except (EOFError, OSError, pickle.UnpicklingError):
        pass
    finally:
        if pixels is None:  # a decoder that failed may have damaged its process
            worker.stop()
        else:
            idle.append(worker)
    return pixels


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # Imported under `try`, or transformers would demand pydicom of everyone who loads a checkpoint.
    try:
        from pydicom.encaps import encapsulate
        from pydicom.pixels import get_decoder

        while True:
            stream, options = pickle.load(sys.stdin.buffer)
            syntax = options.pop("transfer_syntax_uid")
            # GDCM reads 12-bit JPEG, but pydicom hands it over only under the baseline's name.
            decoder = get_decoder(JPEG_BASELINE if syntax == JPEG_EXTENDED else syntax)
            plugin = next((p for p in ("pyjpegls", "pylibjpeg", "gdcm") if p in decoder.available_plugins), "")
            pixels, _ = decoder.as_array(encapsulate([stream]), index=0, decoding_plugin=plugin, **options)
            pickle.dump(pixels, answers)
            answers.flush()
    except EOFError:
        return


if __name__ == "__main__":
    _serve()
