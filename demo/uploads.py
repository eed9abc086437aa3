"""Hold each upload in a private folder, from its arrival until it has been read once.

Gradio's own uploads would not do: it files them by content, so two users with one image share a path, and it serves
that path to anyone.
"""

import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer
from typing import BinaryIO

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ..processing.io.limits import MAX_FRAMES

EXPIRED = "the upload has expired: drop the files again"
MAX_WAITING = 32
WAIT_SECONDS = 600
NAME_BYTES = 200


def _free_path(folder: Path, name: str, number: int) -> Path:
    """A new file directly in `folder`, named as nearly as can be like the user's."""
    name = re.sub(r"[/\\:\x00-\x1f]", "_", name).encode(errors="replace")[-NAME_BYTES:].decode(errors="ignore")
    path, copy = folder / name, number
    while path.exists():
        path, copy = folder / f"{copy}-{name}", copy + 1
    return path


class Uploads:
    """Uploads that wait for the model, each known by a secret token."""

    def __init__(self) -> None:
        self._waiting: dict[str, tuple[TemporaryDirectory[str], Timer]] = {}

    async def receive(self, request: Request) -> Response:
        if len(self._waiting) >= MAX_WAITING:
            return Response(status_code=503)
        async with request.form(max_files=MAX_FRAMES, max_fields=0) as form:
            files = [(file.filename or "", file.file) for file in form.getlist("files") if isinstance(file, UploadFile)]
            return JSONResponse({"token": await run_in_threadpool(self.store, files)})

    def store(self, files: Iterable[tuple[str, BinaryIO]]) -> str:
        folder = TemporaryDirectory(prefix="m3fm-upload-")  # also removes itself at exit
        try:
            for number, (name, source) in enumerate(files, 1):
                with _free_path(Path(folder.name), name, number).open("xb") as target:
                    shutil.copyfileobj(source, target)
        except OSError:
            folder.cleanup()
            raise
        token = secrets.token_urlsafe()
        timer = Timer(WAIT_SECONDS, self._expire, [token])
        timer.daemon = True
        self._waiting[token] = folder, timer
        timer.start()
        return token

    def _expire(self, token: str) -> None:
        if held := self._waiting.pop(token, None):
            held[0].cleanup()

    @contextmanager
    def claim(self, token: str) -> Iterator[Path]:
        """The upload's folder, which is deleted on leaving. A token works once."""
        if not (held := self._waiting.pop(token, None)):
            raise ValueError(EXPIRED)
        folder, timer = held
        timer.cancel()
        with folder as name:
            yield Path(name)
