"""The page of `m3fm serve`, with a list for each visitor that lives in memory."""

import socket
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from fastapi import FastAPI

from ..errors import SCORES_ONLY
from ..service import LOOPBACK, MAX_UPLOAD_MB
from ..service.access import Access
from ..service.api import build_app
from ..service.drafting import Worker
from ..service.intake import Intake
from ..service.store import Store
from ..service.web import Running, listen
from ..service.worklist import Worklist

if TYPE_CHECKING:
    from ..inference.drafter import Drafter

PORTS = range(7860, 7960)
VISIT_SECONDS = 3600  # a visitor's list is dropped this long after their tab was last heard from


@dataclass
class Page:
    drafter: "Drafter"
    max_upload_mb: int

    def start(
        self, server_name: str = LOOPBACK, server_port: int | None = None, names: tuple[str, ...] = ()
    ) -> Running:
        """
        Serve the page in the background. The result has its `url`, and stops it on `close()` or on leaving a `with`.

        Args:
            server_port: Default: the first free one from 7860.
            names: The host names of a proxy in front of the page.
        """
        running, access = Running(), Access(server_name, names, per_visitor=True)
        listener = running.enter_context(_listener(server_name, server_port))
        store = Store()
        running.callback(store.close)
        worklist, intake = Worklist(store, self.drafter), Intake(store)

        def forget_departed() -> None:
            for visitor in access.departed(VISIT_SECONDS):
                worklist.forget(visitor)

        running.repeat("drafting", Worker(store, self.drafter, running.stopping).draft_due, 0.1)
        running.repeat("forgetting visitors", forget_departed, min(VISIT_SECONDS, 10))
        running.serve(
            build_app(worklist, intake, access, self.max_upload_mb, partial(FastAPI, docs_url=None)), listener
        )
        return running

    def launch(self, server_name: str = LOOPBACK, server_port: int | None = None, names: tuple[str, ...] = ()) -> None:
        """As `start`, but prints the address and runs until Ctrl+C."""
        running = self.start(server_name, server_port, names)
        print(f"The demo is at {running.url} (Ctrl+C stops it)", flush=True)
        running.wait()


def _listener(host: str, port: int | None) -> socket.socket:
    if port is None:
        for candidate in PORTS:
            with suppress(OSError):
                return listen(host, candidate)
    return listen(host, PORTS[0] if port is None else port)


def build_page(drafter: "Drafter", max_upload_mb: int = MAX_UPLOAD_MB) -> Page:
    """`max_upload_mb` is the limit on all the files of one upload together."""
    if not drafter.languages:
        raise ValueError(SCORES_ONLY)
    return Page(drafter, max_upload_mb)
