"""Put the service together, as `m3fm serve` runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from fastapi_offline import FastAPIOffline

from . import KEEP_DAYS, LOOPBACK, MAX_UPLOAD_MB, SETTLE_SECONDS
from .access import Access
from .addresses import Caller, Peer, is_loopback
from .api import build_app
from .documents import Outbox
from .drafting import Worker
from .intake import Intake
from .receiver import Receiver
from .sender import Sender
from .store import Store
from .watcher import Watcher
from .web import Running, listen
from .worklist import Worklist

if TYPE_CHECKING:
    from ..inference.drafter import Drafter

DAY = 86_400


@dataclass(frozen=True)
class Settings:
    """The options of `m3fm serve`. Port 0 is any free one, and a `dicom_port` of None is no DICOM."""

    store: Path
    host: str = LOOPBACK
    port: int = 0
    dicom_port: int | None = 0
    watch: Path | None = None
    send: Peer | None = None
    settle: float = SETTLE_SECONDS
    keep_days: float = KEEP_DAYS
    max_upload_mb: int = MAX_UPLOAD_MB
    token: str | None = None
    callers: Sequence[Caller] = ()
    names: Sequence[str] = ()


class Service(Running):
    """Starts when it is made. All that can be refused is checked before `load_drafter` is called, as that is slow."""

    def __init__(self, settings: Settings, load_drafter: Callable[[], "Drafter"]) -> None:
        super().__init__()
        self.dicom_port: int | None = None
        try:
            self._start(settings, load_drafter)
        except BaseException:
            self.close()
            raise

    def _start(self, settings: Settings, load_drafter: Callable[[], "Drafter"]) -> None:
        access = Access(settings.host, settings.names, settings.token)
        if settings.dicom_port is not None and not (is_loopback(settings.host) or settings.callers):
            raise ValueError("other machines could send DICOM, so name those that may: --allow AE@IP")
        listener = self.enter_context(listen(settings.host, settings.port))
        self.store = Store(settings.store)
        self.callback(self.store.close)
        intake, max_bytes = Intake(self.store, settings.settle), settings.max_upload_mb * 10**6
        watcher = Watcher(intake, settings.watch, max_bytes) if settings.watch else None
        if settings.dicom_port:
            listen(settings.host, settings.dicom_port).close()

        drafter = load_drafter()
        worklist = Worklist(self.store, drafter)
        outbox = Outbox(self.store, drafter, worklist.catalogue) if settings.send else None
        intake.resume()
        self.repeat("drafting", Worker(self.store, drafter, self.stopping, outbox).draft_due, 0.2)
        self.repeat("deleting old images", partial(worklist.delete_old_images, settings.keep_days * DAY), 60)
        if outbox and settings.send:
            self.repeat("sending", Sender(outbox, settings.send).send_due, 0.5)
        if watcher:
            self.repeat("watching", watcher.look, 1)
        if settings.dicom_port is not None:
            receiver = Receiver(intake, settings.callers, max_bytes)
            self.dicom_port = receiver.start(settings.host, settings.dicom_port)
            self.callback(receiver.stop)
        make = partial(FastAPIOffline, swagger_ui_parameters={"validatorUrl": None})
        app = build_app(worklist, intake, access, settings.max_upload_mb, make, keep_days=settings.keep_days)
        self.serve(app, listener)
