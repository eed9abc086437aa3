"""What readers do with the store: list, open, correct and delete studies. Each sees only what its `owner` may."""

import json
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Row
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field

from ..inference.studies.study import Study
from . import corrections
from .corrections import Correction, Edit
from .drafting import catalogue_of, keep_pictures, studies_in
from .faults import CHANGED, NO_DRAFT, NO_IMAGES, NO_PICTURE, NO_STUDY, RefusedError, log
from .pictures import viewer_pictures
from .records import without_folder
from .store import Store

if TYPE_CHECKING:
    from ..inference.drafter import Drafter

State = Literal["urgent", "abnormal", "review", "failed", "normal", "waiting"]
Filter = Literal["all", "unreviewed", "reviewed"] | State

IS_REVIEWED = "coalesce(json_extract(correction, '$.reviewed'), 0)"
ORDER = "instr(' urgent abnormal review failed normal waiting', ' ' || state), folders.rowid, studies.rowid"
TABLES = "studies JOIN folders ON folders.id = folder"
COLUMNS = (
    "studies.id, studies.title, folder, state, summary, drafts, version, editor, correction, received,"
    " due IS NOT NULL AS queued, key IS NOT NULL AS has_files"
)


class Entry(BaseModel):
    id: str
    title: str
    state: State = Field(description="The draft's priority, if there is a draft")
    queued: bool = Field(description="A new draft is to come")
    received: float = Field(description="Unix seconds")
    version: int
    modality: str | None = None
    findings: dict[str, str] = Field(default={}, description="Those that the draft states: `present` or `possible`")
    error: dict[str, str] | None = None
    edited: bool
    reviewed: bool


class Listing(BaseModel):
    studies: list[Entry]
    matching: int
    counts: dict[str, int] = Field(description="Of all studies: by filter, and `queued`")


class Details(Entry):
    drafts: int = Field(description="How many times it has been drafted")
    has_files: bool
    record: dict[str, Any] | None = Field(description="As `m3fm report --json`, with messages in `en` and `zh`")
    correction: Correction
    delivery: Literal["waiting", "sent"] | None = Field(description="Of its report to the PACS")


class View(BaseModel):
    name: str
    width: int
    height: int


def _entry(row: Row) -> dict[str, Any]:
    correction = Correction.model_validate_json(row["correction"])
    marks = {"edited": bool(correction.reports or correction.findings), "reviewed": correction.reviewed}
    return dict(row) | json.loads(row["summary"]) | marks | {"correction": correction}


class Worklist:
    def __init__(self, store: Store, drafter: "Drafter") -> None:
        self.store, self.drafter, self.catalogue = store, drafter, catalogue_of(drafter)
        self._rendering = threading.Lock()

    def listing(self, owner: str, show: Filter = "all", search: str = "", offset: int = 0, limit: int = 100) -> Listing:
        where = (
            f"owner = ?1 AND ?2 IN ('all', state, CASE WHEN {IS_REVIEWED} THEN 'reviewed' ELSE 'unreviewed' END)"
            " AND instr(lower(studies.title), lower(?3))"
        )
        values = owner, show, search
        rows = self.store.rows(
            f"SELECT {COLUMNS} FROM {TABLES} WHERE {where} ORDER BY {ORDER} LIMIT ?4 OFFSET ?5", *values, limit, offset
        )
        counts = {"all": 0, "queued": 0}
        for state, reviewed, queued, count in self.store.rows(
            f"SELECT state, {IS_REVIEWED}, due IS NOT NULL, count(*) FROM {TABLES} WHERE owner = ? GROUP BY 1, 2, 3",
            owner,
        ):
            for name in ("all", state, "reviewed" if reviewed else "unreviewed", *["queued"] * queued):
                counts[name] = counts.get(name, 0) + count
        matching = self.store.row(f"SELECT count(*) FROM {TABLES} WHERE {where}", *values)[0]
        return Listing(studies=[Entry(**_entry(row)) for row in rows], matching=matching, counts=counts)

    def _row(self, owner: str, study: str) -> Row:
        query = f"SELECT {COLUMNS}, files, record FROM {TABLES} WHERE studies.id = ? AND owner = ?"
        if not (row := self.store.row(query, study, owner)):
            raise RefusedError(404, NO_STUDY)
        return row

    def details(self, owner: str, study: str) -> Details:
        row = self._row(owner, study)
        unsent = self.store.row("SELECT max(content IS NOT NULL) FROM documents WHERE study = ?", study)[0]
        delivery = None if unsent is None else "waiting" if unsent else "sent"
        return Details.model_validate(
            _entry(row) | {"record": json.loads(row["record"] or "null"), "delivery": delivery}
        )

    def all_details(self, owner: str) -> Iterator[Details]:
        """In the order of the list, one at a time."""
        for (study,) in self.store.rows(f"SELECT studies.id FROM {TABLES} WHERE owner = ? ORDER BY {ORDER}", owner):
            try:
                yield self.details(owner, study)
            except RefusedError:
                continue  # deleted meanwhile

    def correct(self, owner: str, study: str, edit: Edit) -> Details:
        with self.store.transaction():
            row = self._row(owner, study)
            record = json.loads(row["record"] or "{}")
            if "reports" not in record:
                raise RefusedError(404, NO_DRAFT)
            if edit.version != row["version"] and not (edit.editor and edit.editor == row["editor"]):
                raise RefusedError(409, CHANGED)
            old = Correction.model_validate_json(row["correction"])
            new = corrections.apply(edit, old, record, [*self.catalogue, *record["findings"]])
            self.store.rows(
                "UPDATE studies SET correction = ?, editor = ?, version = version + 1 WHERE id = ?",
                *(new.model_dump_json(), edit.editor, study),
            )
            return self.details(owner, study)

    def draft_again(self, owner: str, study: str) -> None:
        if not (row := self._row(owner, study))["has_files"]:
            raise RefusedError(410, NO_IMAGES)
        query = "UPDATE folders SET due = ?, attempts = 0, revision = revision + 1 WHERE id = ? AND key IS NOT NULL"
        self.store.rows(query, time.time(), row["folder"])

    def images(self, owner: str, study: str) -> tuple[Study, Path] | None:
        """The study as the model read it, and its folder, unless its files are gone."""
        row = self._row(owner, study)
        folder, files = self.store.images / row["folder"], set(json.loads(row["files"]))
        for found in studies_in(folder, self.drafter) if row["has_files"] else ():
            if not files.isdisjoint(without_folder(found.files, folder)):
                return found, folder
        return None

    def views(self, owner: str, study: str) -> list[View]:
        """A lasting store makes a study's pictures when it is first opened, so that they do not slow the queue."""
        query = "SELECT name, width, height FROM pictures WHERE study = ? ORDER BY number"
        row = self._row(owner, study)
        if self.store.is_lasting and row["drafts"] and not self.store.row(query, study):
            with self._rendering:
                if not self.store.row(query, study) and (images := self.images(owner, study)):
                    pictures = list(viewer_pictures(*images))
                    with self.store.transaction():
                        if (now := self._row(owner, study))["has_files"] and now["drafts"] == row["drafts"]:
                            keep_pictures(self.store, study, pictures)
        return [View(**picture) for picture in self.store.rows(query, study)]

    def picture(self, owner: str, study: str, number: int) -> bytes:
        self._row(owner, study)
        if not (row := self.store.row("SELECT jpeg FROM pictures WHERE study = ? AND number = ?", study, number)):
            raise RefusedError(404, NO_PICTURE)
        return row["jpeg"]

    def delete(self, owner: str, study: str) -> None:
        """An archive goes with the last of its studies."""
        with self.store.transaction():
            folder = self._row(owner, study)["folder"]
            self.store.rows("DELETE FROM studies WHERE id = ?", study)
            if is_last := not self.store.row("SELECT 1 FROM studies WHERE folder = ?", folder):
                self.store.rows("DELETE FROM folders WHERE id = ?", folder)
        if is_last:
            self.store.remove_files(folder)
        log.info("study %s: deleted", study)

    def forget(self, owner: str) -> None:
        for (folder,) in self.store.rows("SELECT id FROM folders WHERE owner = ?", owner):
            self.store.rows("DELETE FROM folders WHERE id = ?", folder)
            self.store.remove_files(folder)

    def delete_old_images(self, seconds: float) -> None:
        """Those of drafted studies whose last image came more than `seconds` ago. Drafts and corrections stay."""
        with self.store.transaction():
            old = self.store.rows(
                "SELECT id FROM folders WHERE key IS NOT NULL AND due IS NULL AND last_arrival < ?",
                time.time() - seconds,
            )
            for (folder,) in old:
                self.store.rows("UPDATE folders SET key = NULL WHERE id = ?", folder)
                self.store.rows("DELETE FROM files WHERE folder = ?", folder)
                self.store.rows("DELETE FROM pictures WHERE study IN (SELECT id FROM studies WHERE folder = ?)", folder)
        for (folder,) in old:
            self.store.remove_files(folder)
            log.info("study %s: images deleted", folder)
        self.store.rows("PRAGMA wal_checkpoint(TRUNCATE)")  # the journal holds copies of what was deleted
