"""Draft the studies that are due, and store each one's record and documents in one step."""

import json
import secrets
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Row
from typing import TYPE_CHECKING

from ..inference.outputs.formats import Record, printable
from ..inference.studies.discovery import find_studies
from ..inference.studies.loading import failed_study
from ..inference.studies.study import Study
from ..processing.catalogue import Catalogue, built_in
from ..processing.messages import Message
from .corrections import Correction, after_new_draft
from .documents import Document, Outbox
from .faults import log, log_fault
from .pictures import Picture, viewer_pictures
from .records import assessed_only, to_stored, without_folder
from .store import STORAGE_FAULTS, Store

if TYPE_CHECKING:
    from ..inference.drafter import Drafter

FOLDERS_AT_ONCE = 32
MAX_ATTEMPTS = 3
STORAGE_PAUSE = 5.0
GAVE_UP = Message(
    f"drafting was cut short {MAX_ATTEMPTS} times; the server's log may say why",
    f"草稿生成 {MAX_ATTEMPTS} 次均中断，原因见服务器日志",
)


def catalogue_of(drafter: "Drafter") -> Catalogue:
    """Checkpoints of format 1 carry none."""
    return drafter.model.config.catalogue or built_in()


def studies_in(folder: Path, drafter: "Drafter") -> list[Study]:
    return [drafter.as_read(study) for study in find_studies([folder], lambda _: None)]


def same_studies(old: Mapping[str, Collection[str]], new: Sequence[Collection[str]]) -> list[str | None]:
    """
    For each of a folder's studies, the id that it had before more files came, if any. Both are given by their files.

    Edits must never pass to another patient, so it must share a file with that study, unless each is the only one.
    """
    if len(old) == 1 and (len(new) == 1 or not any(old.values())):
        return [*old, *[None] * (len(new) - 1)]
    owners = {file: study for study, files in old.items() for file in files}
    found: list[str | None] = []
    for files in new:
        found.append(next((owners[file] for file in files if file in owners and owners[file] not in found), None))
    return found


@dataclass
class Draft:
    id: str
    files: list[str]
    record: Record
    documents: Sequence[Document] = ()
    pictures: Sequence[Picture] = ()


@dataclass
class Worker:
    store: Store
    drafter: "Drafter"
    stopping: threading.Event
    outbox: Outbox | None = None

    def draft_due(self) -> bool:
        """Draft the folders that have waited longest. Returns whether there were any."""
        claimed = [(folder, self._studies(folder)) for folder in self._claim()]
        records = self.drafter.draft([study for _, studies in claimed for study in studies], self.drafter.languages)
        for folder, studies in claimed:
            self._keep(folder, studies, [next(records) for _ in studies])
        return bool(claimed)

    def _claim(self) -> list[Row]:
        """A folder whose draft was cut short goes alone, since it may be what brought the server down."""
        query = "SELECT * FROM folders WHERE due <= ? ORDER BY due, rowid LIMIT ?"
        if not (due := self.store.rows(query, time.time(), FOLDERS_AT_ONCE)):
            return []
        due = due[:1] if due[0]["attempts"] else [folder for folder in due if not folder["attempts"]]
        with self.store.transaction():
            for folder in due:
                self.store.rows("UPDATE folders SET attempts = attempts + 1 WHERE id = ?", folder["id"])
        return due

    def _studies(self, folder: Row) -> list[Study]:
        if folder["attempts"] >= MAX_ATTEMPTS:
            return [failed_study(folder["title"], [], GAVE_UP)]
        return studies_in(self.store.images / folder["id"], self.drafter)

    def _keep(self, folder: Row, studies: list[Study], records: list[Record]) -> None:
        """A full disk is not the study's fault, so its draft waits until there is room."""
        while True:
            try:
                self._save(folder, list(self._finished(folder["id"], studies, records)))
                return
            except STORAGE_FAULTS as error:
                log_fault(f"study {folder['id']}: storing its draft", error)
                if self.stopping.wait(STORAGE_PAUSE) or isinstance(error, FileNotFoundError):
                    return

    def _finished(self, folder: str, studies: list[Study], records: list[Record]) -> Iterator[Draft]:
        path = self.store.images / folder
        rows = self.store.rows("SELECT id, files FROM studies WHERE folder = ?", folder)
        files = [without_folder(study.files, path) for study in studies]
        known = same_studies({row["id"]: json.loads(row["files"]) for row in rows}, files)
        for name, own, study, record in zip(known, files, studies, map(assessed_only, records), strict=True):
            draft = Draft(name or secrets.token_hex(8), own, record)
            if "error" not in record:
                model = Path(record["model"]).name if Path(record["model"]).is_dir() else record["model"]
                record = record | {"model": model, "warnings": without_folder(record["warnings"], path)}
                if self.outbox:
                    draft.documents, warnings = self.outbox.documents(draft.id, study, record)
                    record["warnings"] += warnings
            if not self.store.is_lasting:
                draft.pictures = list(viewer_pictures(study, path))
            draft.record = to_stored(without_folder(record, path) | {"is_volume": study.is_volume})
            yield draft

    def _save(self, folder: Row, drafts: list[Draft]) -> None:
        store = self.store
        with store.transaction():
            if not (now := store.row("SELECT revision FROM folders WHERE id = ?", folder["id"])):
                return  # deleted meanwhile
            for draft in drafts:
                self._save_study(folder, draft, is_alone=len(drafts) == 1)
            if folder["attempts"] < MAX_ATTEMPTS:
                query = "DELETE FROM studies WHERE folder = ? AND id NOT IN (SELECT value FROM json_each(?))"
                store.rows(query, folder["id"], json.dumps([draft.id for draft in drafts]))
            store.rows("UPDATE folders SET attempts = 0 WHERE id = ?", folder["id"])
            if now["revision"] == folder["revision"]:
                store.rows("UPDATE folders SET due = NULL WHERE id = ?", folder["id"])
                if not store.is_lasting:
                    store.rows("UPDATE folders SET key = NULL WHERE id = ?", folder["id"])
                    store.remove_files(folder["id"])
        log.info("study %s: %s", folder["id"], "not drafted" if "error" in drafts[0].record else "drafted")

    def _save_study(self, folder: Row, draft: Draft, is_alone: bool) -> None:
        title = folder["title"] if is_alone else printable(draft.record["input"])
        store, study = self.store, draft.id
        record: Record = draft.record | {"input": title}
        query = "INSERT OR IGNORE INTO studies (id, folder, title, state) VALUES (?, ?, ?, 'waiting')"
        store.rows(query, study, folder["id"], title)
        old = Correction.model_validate_json(store.row("SELECT correction FROM studies WHERE id = ?", study)[0])
        findings: dict[str, str] = {}
        for observation in record.get("observations", ()):
            if findings.get(observation["finding"]) != "present":
                findings[observation["finding"]] = observation["certainty"]
        summary = {"modality": record.get("modality"), "findings": findings, "error": record.get("error")}
        store.rows(
            "UPDATE studies SET title = ?, state = ?, summary = ?, correction = ?, files = ?, record = ?,"
            " drafts = drafts + 1, version = version + 1, editor = NULL WHERE id = ?",
            title,
            "failed" if "error" in record else record["priority"],
            json.dumps(summary),
            after_new_draft(old, record).model_dump_json(),
            json.dumps(draft.files),
            json.dumps(record),
            study,
        )
        keep_pictures(store, study, draft.pictures)
        if self.outbox:
            self.outbox.put(study, draft.documents)


def keep_pictures(store: Store, study: str, pictures: Sequence[Picture]) -> None:
    store.rows("DELETE FROM pictures WHERE study = ?", study)
    for number, picture in enumerate(pictures):
        store.rows("INSERT INTO pictures VALUES (?, ?, ?, ?, ?, ?)", study, number, *picture)
