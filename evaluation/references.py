"""The studies to score, and those that controls and thresholds may learn from."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..data.checks.spelling import narrower_names, near_misses
from ..processing.catalogue import NO_FINDING, Catalogue, built_in, label_key, look_up, spellings
from .records import Case, first_fault, read_records


@dataclass
class References:
    cases: list[Case]  # to be scored
    train: list[Case] = field(default_factory=list)
    validation: list[Case] = field(default_factory=list)
    unscored: list[Case] = field(default_factory=list)  # every other row, so that its prediction is recognised
    split: str | None = None
    notes: list[str] = field(default_factory=list)
    catalogue: Catalogue = field(default_factory=built_in)  # by which the labels were read


def read_references(
    source: str,
    split: str | None = None,
    train: str | None = None,
    needs_images: bool = False,
    encoding: str = "utf-8-sig",
    needs_truth: bool = True,
    columns: Mapping[str, str] | None = None,
    catalogue: Catalogue | None = None,
) -> References:
    """Read a manifest, or JSON lines in the report form. `split` is `test` by default, if there are splits."""
    catalogue = catalogue or built_in()
    rows = read_cases(source, encoding, columns, catalogue)
    splits = sorted({case.split for case in rows if case.split})
    split = split or ("test" if splits else "all")
    if split != "all" and split not in splits:
        raise ValueError(f"{source} has no {split} split; choose with --split from: {', '.join([*splits, 'all'])}")
    chosen = [case for case in rows if split in ("all", case.split)]
    cases = [c for c in chosen if (c.files or not needs_images) and (c.has_truth() or not needs_truth)]
    lack = ", or ".join(["no image"] * needs_images + ["neither a report nor a label"] * needs_truth)
    if not cases:
        raise ValueError(f"{source}: nothing to score; every row has {lack}")
    if repeated := [name for name, count in Counter(case.input for case in cases).items() if count > 1]:
        raise ValueError(f"{source} lists {repeated[0]} more than once")
    notes = [f"{len(chosen) - len(cases)} rows are left out: they have {lack}."] if len(cases) < len(chosen) else []
    notes += _doubtful_labels(rows, catalogue)

    scored = {id(case) for case in cases}
    unscored = [case for case in rows if id(case) not in scored]
    training = unscored if train is None else read_cases(train, encoding, columns, catalogue)
    training = [c for c in training if c.split == "train" or (train is not None and c.split is None)]
    validation = [case for case in unscored if case.split == "val"]
    patients, files = {case.patient for case in cases} - {None}, {file for case in cases for file in case.files}
    apart = [
        [c for c in part if c.patient not in patients and files.isdisjoint(c.files)] for part in (training, validation)
    ]
    if leaked := len(training) + len(validation) - sum(map(len, apart)):
        notes.append(
            f"{leaked} training or validation rows share a patient or an image with the scored rows. Controls and "
            "thresholds leave them out; a system that learnt from them is flattered."
        )
    return References(cases, apart[0], apart[1], unscored, split, notes, catalogue)


def _doubtful_labels(cases: Iterable[Case], catalogue: Catalogue) -> list[str]:
    new = sorted({label for case in cases for label in case.labels} - catalogue.keys())
    return [
        f"The label '{label}' is not in the catalogue, so its studies count as lacking '{meant}'; `m3fm data check` "
        "lists them."
        for label, meant in (narrower_names(new) | near_misses(new, catalogue)).items()
    ]


def read_cases(source: str, encoding: str, columns: Mapping[str, str] | None, catalogue: Catalogue) -> list[Case]:
    path = Path(source)
    if not _holds_records(path):
        from ..data.manifest.reader import read_manifest

        return cases_of(read_manifest(source, encoding=encoding, columns=columns, catalogue=catalogue), source)
    cases = read_records(path, Case)
    binary = all(value in (0, 1) for case in cases for value in case.findings.values())
    for case in cases:
        named = [next((p for p in (path.parent / f, Path(f)) if p.exists()), None) for f in case.files or [case.input]]
        case.files = [str(file.absolute()) for file in named if file]
        if binary:
            case.labels += [label for label, value in case.findings.items() if value]
            case.absent += [label for label, value in case.findings.items() if not value]
    _name_findings(cases, catalogue)
    return cases


def _name_findings(cases: list[Case], catalogue: Catalogue) -> None:
    """As in a manifest, labels take the catalogue's names, and "No Finding" alone denies every other study's."""
    table = spellings(catalogue)
    for case in cases:
        case.labels, case.absent = (
            sorted({look_up(label, table) or label_key(label) for label in labels})
            for labels in (case.labels, case.absent)
        )
    seen = sorted({label for case in cases for label in case.labels} - {NO_FINDING})
    for case in cases:
        if case.labels == [NO_FINDING] and not case.absent:
            case.absent = list(seen)
        case.labels, case.absent = (
            [name for name in names if name != NO_FINDING] for names in (case.labels, case.absent)
        )


def _holds_records(path: Path) -> bool:
    """A manifest may be JSON lines too, but only the report form has `input` or `reports`."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first = file.read(1 << 16).lstrip()
    return not first or (first[0] in "{[" and ('"input"' in first or '"reports"' in first))


def cases_of(manifest: Iterable[Any], source: str) -> list[Case]:
    """Without the pictures that a model is to refuse, of which there is nothing to report."""
    cases = []
    for row in (row for row in manifest if row["modality"] != "other"):
        try:
            cases.append(
                Case(
                    input=row["images"][0] if row["images"] else row.get("id") or f"row {row['row']}",
                    files=row["images"],
                    reports={k.removeprefix("report_"): v for k, v in row.items() if k.startswith("report_")},
                    **{key: row[key] for key in ("labels", "absent", "modality", "patient", "split", "sex", "age")},
                )
            )
        except ValidationError as error:
            raise ValueError(f"{source}, row {row['row']}: {first_fault(error)}") from None
    return cases
