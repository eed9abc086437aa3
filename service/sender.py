"""Send the outbox to the PACS by C-STORE, until each document is acknowledged."""

import io
from dataclasses import dataclass

from pydicom import dcmread
from pynetdicom import Association, build_context
from pynetdicom.status import code_to_category

from ..processing.io.limits import silence
from .addresses import Peer
from .documents import Outbox
from .faults import log
from .receiver import new_entity

DUPLICATE = 0x0111  # the PACS has it already: an earlier try got through


@dataclass
class Sender:
    outbox: Outbox
    pacs: Peer

    def send_due(self) -> bool:
        """Returns whether anything was due. Raises `ConnectionError` if the PACS takes nothing."""
        if not (due := self.outbox.due()):
            return False
        contexts = [build_context(sop_class) for sop_class in {row["sop_class"] for row in due}]
        link = new_entity().associate(self.pacs.host, self.pacs.port, contexts, self.pacs.title)
        if not link.is_established and not link.rejected_contexts:
            raise ConnectionError(0, "the PACS cannot be reached, or turned us away; it will be tried again")
        try:
            for row in due:
                if content := self.outbox.begin(row["study"], row["uid"]):
                    if fault := _store(link, content):
                        log.warning("study %s: not sent, and to be tried again: %s", row["study"], fault)
                    else:
                        self.outbox.acknowledge(row["study"], row["uid"])
                        log.info("study %s: sent a document", row["study"])
        finally:
            link.release()
        return True


def _store(link: Association, content: bytes) -> str | None:
    """Why the PACS did not take a document, if it did not."""
    with silence:
        document = dcmread(io.BytesIO(content))
        if document.SOPClassUID not in [context.abstract_syntax for context in link.accepted_contexts]:
            return f"the PACS does not offer {document.SOPClassUID.name}"
        status = link.send_c_store(document).get("Status") if link.is_established else None
    if status is None:
        return "the PACS did not answer"
    taken = status == DUPLICATE or code_to_category(status) in ("Success", "Warning")
    return None if taken else f"the PACS answered with status {status:#06x}"
