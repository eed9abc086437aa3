"""Receive images by C-STORE, and answer C-ECHO."""

import io
import logging
import secrets
import socket
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from pynetdicom import AE, Association, _config, evt
from pynetdicom.events import Event

from ..processing.io.limits import silence
from . import AE_TITLE
from .addresses import Caller
from .faults import RefusedError, log, log_fault
from .intake import Intake
from .store import STORAGE_FAULTS

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
UNKNOWN_CALLER = (1, 1, 3)  # rejected for good, by the service user: the calling AE title is not recognised
VERIFICATION = "1.2.840.10008.1.1"
MAX_ASSOCIATIONS = 10
PACKET_BYTES = 2**20


def new_entity() -> AE:
    """pynetdicom and pydicom would log UIDs and tags, so their logs end here."""
    _config.LOG_HANDLER_LEVEL = "none"
    for name in ("pynetdicom", "pydicom"):
        logging.getLogger(name).propagate = False
    entity = AE(AE_TITLE)
    entity.maximum_pdu_size, entity.connection_timeout = PACKET_BYTES, 10
    return entity


@dataclass
class Transfer:
    name: str = field(default_factory=lambda: secrets.token_hex(8))
    images: int = 0
    pending_bytes: int = 0
    is_whole: bool = True


class Receiver:
    """
    Args:
        callers: Who may connect. With none, anyone who can reach the port may.
        max_bytes: The limit on one image.
    """

    def __init__(self, intake: Intake, callers: Collection[Caller], max_bytes: int) -> None:
        self.intake, self.callers, self.max_bytes = intake, callers, max_bytes
        self._transfers: WeakKeyDictionary[Association, Transfer] = WeakKeyDictionary()
        self._entity = new_entity()
        self._entity.maximum_associations = MAX_ASSOCIATIONS
        self._entity.add_supported_context(VERIFICATION)

    def start(self, host: str, port: int) -> int:
        """Returns the port."""
        # A PACS gives up on a whole study if one of its objects is refused, so every kind is accepted.
        _config.UNRESTRICTED_STORAGE_SERVICE = True
        handlers: list = [
            (evt.EVT_REQUESTED, self._check_caller),
            (evt.EVT_CONN_OPEN, self._read_in_blocks),
            (evt.EVT_C_STORE, self._store),
            (evt.EVT_RELEASED, self._end, [True]),
            (evt.EVT_ABORTED, self._end, [False]),
        ]
        server = self._entity.start_server((host, port), block=False, evt_handlers=handlers)
        assert server is not None
        return server.server_address[1]

    def stop(self) -> None:
        self._entity.shutdown()

    def _transfer(self, event: Event) -> Transfer:
        return self._transfers.setdefault(event.assoc, Transfer())

    def _check_caller(self, event: Event) -> None:
        event.assoc.network_timeout_response = "A-RELEASE"  # a sender that falls idle has finished, if it agrees
        requestor = event.assoc.requestor
        title = getattr(requestor.primitive, "calling_ae_title", "").strip()
        if self.callers and Caller(title, requestor.address.removeprefix("::ffff:")) not in self.callers:
            log.warning("receiving: turned away %r at %s", title, requestor.address)
            event.assoc.acse.send_reject(*UNKNOWN_CALLER)
            event.assoc.kill()

    def _read_in_blocks(self, event: Event) -> None:
        """pynetdicom would read 4 kB at a time, each taking Python's lock from the model, and with no limit."""
        link: Any = event.assoc.dul.socket
        link.recv = partial(self._receive, link.socket, self._transfer(event))

    def _receive(self, source: socket.socket, transfer: Transfer, count: int) -> bytearray:
        """`count` bytes, unless the sender has gone. An image gathers in memory, so too large a one is cut off."""
        data = bytearray()
        transfer.pending_bytes += count
        if transfer.pending_bytes > self.max_bytes:
            log.warning("receiving: cut off an image of over %d bytes", self.max_bytes)
            raise ConnectionAbortedError
        while len(data) < count and (block := source.recv(min(count - len(data), PACKET_BYTES))):
            data += block
        return data

    def _store(self, event: Event) -> int:
        transfer = self._transfer(event)
        transfer.pending_bytes = 0
        transfer.images += 1
        try:
            with silence:
                content = io.BytesIO(event.encoded_dataset())
            self.intake.add([(f"image-{transfer.images}.dcm", content)], transfer=transfer.name)
        except Exception as error:
            log_fault("receiving: refused an image", error)
            transfer.is_whole = False
            return OUT_OF_RESOURCES if isinstance(error, (RefusedError, *STORAGE_FAULTS)) else CANNOT_UNDERSTAND
        return SUCCESS

    def _end(self, event: Event, released: bool) -> None:
        transfer = self._transfer(event)
        if transfer.images:
            self.intake.end_transfer(transfer.name, released and transfer.is_whole)
