"""
What goes back to the PACS: a Structured Report, and a picture of the findings.

Both are stored with their draft, so that a second try sends the same objects with the same UIDs, and a PACS keeps one
of each. DICOM has no way to change an object. So a draft of more images is a new report in the same series, which names
those that it replaces; one that never left is simply dropped.
"""

import io
import time
from collections.abc import Sequence
from pathlib import Path
from sqlite3 import Row
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from highdicom.sc import SCImage
from pydicom import Dataset, dcmread
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage, generate_uid

from ..inference.outputs.formats import Record
from ..inference.outputs.sr_evidence import DATES, TEXTS
from ..inference.outputs.structured_report import SERIES_NUMBER, write_structured_report
from ..inference.reporting import model_digest
from ..inference.studies.study import Study
from ..processing.catalogue import Catalogue
from ..processing.io.dicom_tags import OUR_PICTURE
from ..processing.io.limits import silence
from ..processing.messages import Message, message_of
from .pictures import findings_picture
from .store import Store

if TYPE_CHECKING:
    from ..inference.drafter import Drafter

NOT_SENT = Message("Nothing was sent to the PACS: {0}.", "未发送至 PACS：{0}。")
AT_ONCE = 50
LONGEST_RETRY = 600  # seconds, for a document that the PACS refuses
SENDABLE = """
    FROM documents JOIN studies ON studies.id = study JOIN folders ON folders.id = folder
    WHERE content IS NOT NULL AND due IS NULL AND max(retry_at, hold_until) <= ?
"""


class Document(NamedTuple):
    uid: str
    sop_class: str
    series: str
    content: bytes


class Outbox:
    def __init__(self, store: Store, drafter: "Drafter", catalogue: Catalogue) -> None:
        self.store, self.catalogue = store, catalogue
        self.settings = {"weights": model_digest(drafter.name)}

    def documents(self, study_id: str, study: Study, record: Record) -> tuple[list[Document], list[Message]]:
        """A record's documents, or else a warning that says why it has none."""
        earlier = self.store.rows(
            "SELECT uid, sop_class, series FROM documents WHERE study = ? AND attempts ORDER BY rowid", study_id
        )
        with silence, TemporaryDirectory(dir=self.store.incoming) as scratch:
            try:
                report = dcmread(write_structured_report(record, Path(scratch), self.settings))
                picture = self._picture(report, study, record)
            except ValueError as error:
                return [], [NOT_SENT.format(message_of(error))]
            return [
                _document(data, [row for row in earlier if row["sop_class"] == data.SOPClassUID])
                for data in (report, picture)
            ], []

    def _picture(self, report: Dataset, study: Study, record: Record) -> Dataset:
        picture = SCImage(
            findings_picture(study, record, self.catalogue),
            photometric_interpretation="RGB",
            bits_allocated=8,
            coordinate_system="PATIENT",
            patient_orientation=("L", "F"),
            study_instance_uid=report.StudyInstanceUID,
            series_instance_uid=generate_uid(entropy_srcs=[report.SOPInstanceUID, "picture series"]),
            series_number=SERIES_NUMBER + 1,
            sop_instance_uid=generate_uid(entropy_srcs=[report.SOPInstanceUID, "picture"]),
            instance_number=1,
            manufacturer=report.Manufacturer,
            series_description=OUR_PICTURE,
            transfer_syntax_uid=ExplicitVRLittleEndian,
        )
        picture.PatientOrientation = []  # highdicom asks for one, but the sheet may hold several images
        for keyword in ("SpecificCharacterSet", *TEXTS, *DATES, "PatientSex", "StudyTime"):
            if keyword in report:
                picture[keyword] = report[keyword]
        return picture

    def put(self, study: str, documents: Sequence[Document]) -> None:
        """Queue a draft's documents in place of the earlier draft's. One with a known UID stays as it is."""
        current = [document.uid for document in documents]
        for uid, attempts in self.store.rows("SELECT uid, attempts FROM documents WHERE study = ?", study):
            if not attempts:
                self.store.rows("DELETE FROM documents WHERE study = ? AND uid = ?", study, uid)
            elif uid not in current:
                self.acknowledge(study, uid)
        for document in documents:
            query = "INSERT OR IGNORE INTO documents (study, uid, sop_class, series, content) VALUES (?, ?, ?, ?, ?)"
            self.store.rows(query, study, *document)

    def due(self) -> list[Row]:
        """Only those of current drafts, whose images came whole."""
        query = f"SELECT study, uid, sop_class {SENDABLE} ORDER BY state != 'urgent', retry_at, documents.rowid LIMIT ?"
        return self.store.rows(query, time.time(), AT_ONCE)

    def begin(self, study: str, uid: str) -> bytes | None:
        """A document's content, if it is still due. That it may have left is on disk before it does."""
        with self.store.transaction():
            query = f"SELECT content, documents.attempts {SENDABLE} AND study = ? AND uid = ?"
            if not (row := self.store.row(query, time.time(), study, uid)):
                return None
            retry_at = time.time() + min(2 ** row["attempts"], LONGEST_RETRY)
            query = "UPDATE documents SET attempts = attempts + 1, retry_at = ? WHERE study = ? AND uid = ?"
            self.store.rows(query, retry_at, study, uid)
            return row["content"]

    def acknowledge(self, study: str, uid: str) -> None:
        self.store.rows("UPDATE documents SET content = NULL WHERE study = ? AND uid = ?", study, uid)


def _document(data: Dataset, earlier: Sequence[Row]) -> Document:
    if earlier:
        data.SeriesInstanceUID, data.InstanceNumber = earlier[0]["series"], len(earlier) + 1
        if data.SOPClassUID != SecondaryCaptureImageStorage:
            data.PredecessorDocumentsSequence = [_references(data, earlier)]
    data.save_as(content := io.BytesIO(), enforce_file_format=True)
    return Document(data.SOPInstanceUID, data.SOPClassUID, data.SeriesInstanceUID, content.getvalue())


def _references(report: Dataset, earlier: Sequence[Row]) -> Dataset:
    study, series = Dataset(), Dataset()
    study.StudyInstanceUID, study.ReferencedSeriesSequence = report.StudyInstanceUID, [series]
    series.SeriesInstanceUID, series.ReferencedSOPSequence = report.SeriesInstanceUID, [Dataset() for _ in earlier]
    for item, row in zip(series.ReferencedSOPSequence, earlier, strict=True):
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = row["sop_class"], row["uid"]
    return study
