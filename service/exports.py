"""Drafts as files: one study as text, all as a table, and the reviewed ones as a set to train on."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..inference.outputs.formats import Record, csv_row, printable, render
from ..inference.studies.headers import inspect
from ..inference.studies.study import Study
from ..processing.catalogue import Catalogue, display_name
from .corrections import is_correctable, stated
from .faults import NO_DRAFT, RefusedError
from .pictures import eight_bit
from .records import from_stored, without_folder
from .words import WORDS
from .worklist import Details, Worklist

MANIFEST_VERSION = 1


def file_name(title: str) -> str:
    return re.sub(r"[^\w.]+", "-", title).strip("-.")[:80] + "-unverified-draft.txt"


def findings_of(study: Details) -> dict[str, bool]:
    """Each finding that the reader is shown, and whether it is there, after their corrections."""
    record = study.record or {}
    said = dict.fromkeys(sorted(stated(record)) if "reports" in record else (), True)
    return dict.fromkeys(record.get("findings", ()), False) | said | study.correction.findings


def as_text(study: Details, catalogue: Catalogue, lang: str) -> str:
    """With headings in `lang`, and the reports as edited."""
    if "reports" not in (study.record or {}):
        raise RefusedError(404, NO_DRAFT)
    record, correction, words = from_stored(study.record or {}, lang), study.correction, WORDS[lang]

    def name(finding: str) -> str:
        return display_name(catalogue, finding, lang)

    parts = [words["notice"], f"{printable(study.title)}\n{words[study.state]}"]
    parts += [words[key] for key, holds in (("requeued", study.queued), ("redrafted", correction.redrafted)) if holds]
    for code, draft in record["reports"].items():
        marks = [words["edited"]] * (code in correction.reports) + [words["outdated"]] * (code in correction.outdated)
        heading = " · ".join([words.get(f"report_{code}", code), *marks])
        parts.append(f"[{heading}]\n{correction.reports.get(code, draft)}")
    ranked = sorted(record["findings"].items(), key=lambda item: -item[1])
    lists = {
        "corrected": [f"{'+' if is_on else '−'} {name(finding)}" for finding, is_on in correction.findings.items()],
        "measurements": [f"{words[key]} {value:.2f}" for key, value in record["measurements"].items()],
        "not_assessed": list(map(name, record["not_assessed"])),
        "warnings": record["warnings"],
        "probabilities": [f"{score:.2f}  {name(finding)}" for finding, score in ranked],
        "key_slices": record["key_slices"],
        "model": [record["model"]],
    }
    parts += ["\n".join([f"[{words[key]}]", *map(printable, lines)]) for key, lines in lists.items() if lines]
    return "\ufeff" + "\n\n".join(parts) + "\n"


def _exported(study: Details, lang: str) -> Record:
    record = from_stored(study.record or {"input": study.title, "status": "waiting"}, lang)
    return {"id": study.id, **record, "queued": study.queued, "correction": study.correction.model_dump()}


def as_json_lines(studies: Iterable[Details], lang: str) -> Iterator[str]:
    """The model's records, as `m3fm evaluate` reads them, each with the reader's `correction` beside it."""
    return (render(_exported(study, lang), "json", ()) for study in studies)


def as_csv(studies: Iterable[Details], langs: Sequence[str], lang: str) -> Iterator[str]:
    """The reports and findings as corrected."""
    reports = [f"report_{code}" for code in langs]
    plain = ["not_assessed", "warnings", "model", "error"]
    marks = ["edited", "outdated", "reviewed"]
    yield "\ufeff" + csv_row(["id", "input", "status", "priority", "modality", *reports, "findings", *marks, *plain])
    for study in studies:
        record, correction = _exported(study, lang), study.correction
        texts = record.get("reports", {}) | correction.reports
        yield csv_row(
            [
                *(study.id, study.title, record.get("status", "error"), record.get("priority", "")),
                record.get("modality", ""),
                *(texts.get(code, "") for code in langs),
                [finding for finding, is_on in findings_of(study).items() if is_on],
                [*correction.reports, *["findings"] * bool(correction.findings)],
                correction.outdated,
                "yes" if correction.reviewed else "no",
                *(record.get(key, "") for key in plain),
            ]
        )


class _Pipe(io.RawIOBase):
    """Holds what `ZipFile` has written until it is sent."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: Any) -> int:
        self._held += data
        return len(data)

    def drain(self) -> bytes:
        held, self._held = bytes(self._held), bytearray()
        return held


def training_set(worklist: Worklist, owner: str) -> Iterator[bytes]:
    """A ZIP of `manifest.jsonl` and its images, for the reviewed studies that still have their files."""
    pipe, rows = _Pipe(), []
    patients: dict[bytes, str] = {}
    with zipfile.ZipFile(pipe, "w") as archive:
        for study in worklist.all_details(owner):
            if study.correction.reviewed and not study.queued and (images := worklist.images(owner, study.id)):
                names = []
                for number, grey in enumerate(_training_images(study, *images), 1):
                    names.append(f"images/{study.id}-{number}.png")
                    with archive.open(names[-1], "w") as file:
                        eight_bit(grey).save(file, "png")
                patient = patients.setdefault(_patient(images[0]) or study.id.encode(), study.id)
                rows += [{"image": names, **_manifest_row(study, worklist.catalogue), "patient": patient}] * bool(names)
                yield pipe.drain()
        archive.writestr("manifest.jsonl", "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    yield pipe.drain()


def _training_images(study: Details, images: Study, folder: Path) -> Iterator[Any]:
    """Training gives a row's labels to each of its images, so a scan gives only the slice that the reader had open."""
    chosen = study.correction.view or next(iter((study.record or {})["key_slices"]), None)
    for view in (images.load_all or images.load)():
        if not images.is_volume or without_folder(view.name, folder) == chosen:
            yield view.grey


def _patient(images: Study) -> bytes:
    """Tells patients apart, so that a split keeps each on one side. It is never written out."""
    return inspect(images.files[0]).patient


def _manifest_row(study: Details, catalogue: Catalogue) -> dict[str, Any]:
    record, correction, findings = study.record or {}, study.correction, findings_of(study)
    possible = {o["finding"] for o in record["observations"]}
    possible -= {o["finding"] for o in record["observations"] if o["certainty"] == "present"}
    ticked = {finding for finding, is_on in findings.items() if is_on}

    def with_implied(names: set[str]) -> set[str]:
        return names | {general for name in names for general in catalogue.get(name, {}).get("implies", ())}

    reports = record["reports"] | correction.reports
    return {
        **{f"report_{code}": text for code, text in reports.items() if code not in correction.outdated},
        "labels": sorted(with_implied(ticked - possible)),
        "absent": sorted(name for name in findings.keys() - with_implied(ticked) if is_correctable(catalogue, name)),
        "modality": record["modality"],
        "manifest_version": MANIFEST_VERSION,
    }
