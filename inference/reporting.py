"""Draft many studies, and write each result as soon as it is ready."""

import hashlib
import io
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from .outputs.formats import Record, preamble, render
from .outputs.journal import open_results, study_id
from .studies.study import Study

if TYPE_CHECKING:
    from .drafter import Drafter

LOG_SECONDS = 10  # between progress lines, when standard error is not a terminal


@dataclass(frozen=True)
class Destination:
    """`kind` is `text`, `json` or `csv`. Without `output`, records go to standard output."""

    kind: str = "text"
    output: Path | None = None
    resume: bool = False
    structured_reports: Path | None = None


def process_share() -> tuple[int, int]:
    """This process's rank and the number of processes, under `accelerate launch` or `torchrun`; otherwise (0, 1)."""
    if "LOCAL_RANK" not in os.environ:
        return 0, 1
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def example_path() -> str:
    """A real chest radiograph, from the installed package pydicom-data."""
    return str(files("data_store") / "data" / "RG1_J2KI.dcm")


def write_stdout(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    print(text, end="", flush=True)


def _settings(drafter: "Drafter", langs: Sequence[str]) -> dict[str, Any]:
    """What must stay the same within one output. A folder may be trained again under its old name."""
    digest = hashlib.sha256()
    for path in sorted(Path(drafter.name).glob("*.safetensors")):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return {"model": drafter.name, "weights": digest.hexdigest()[:16], "languages": list(langs)}


def _records(
    drafter: "Drafter", studies: Sequence[Study], langs: Sequence[str], folder: Path | None, done: int = 0
) -> Iterator[Record]:
    if folder:
        from .outputs.structured_report import write_structured_report

        folder.mkdir(parents=True, exist_ok=True)
        settings = _settings(drafter, langs)
    total, interval = done + len(studies), 0.2 if sys.stderr.isatty() else LOG_SECONDS
    with tqdm(total=total, initial=done, unit="study", mininterval=interval, disable=total < 2) as progress:
        for record in drafter.draft(studies, langs):
            if folder and "error" not in record:
                try:
                    record["structured_report"] = str(write_structured_report(record, folder, settings))
                except ValueError as error:
                    record["warnings"] = [*record["warnings"], f"No Structured Report was written: {error}."]
            if sys.stdout.isatty():
                progress.clear()
            yield record
            progress.update()


def report(drafter: "Drafter", studies: Sequence[Study], langs: Sequence[str], to: Destination) -> int:
    """Write one record a study, in order, and return how many are errors, those of a resumed run included."""
    if to.output is None:
        failures = 0
        write_stdout(preamble(to.kind, langs))
        for record in _records(drafter, studies, langs, to.structured_reports):
            write_stdout(render(record, to.kind, langs))
            failures += "error" in record
        return failures

    folder = str(to.structured_reports.resolve()) if to.structured_reports else None
    settings = {**_settings(drafter, langs), "format": to.kind, "structured reports": folder}
    with open_results(to.output, to.resume, settings, preamble(to.kind, langs)) as results:
        left = []
        for study in studies:
            if results.done[key := study_id(study)]:
                results.done[key] -= 1
            else:
                left.append(study)
        failures = results.failures
        records = _records(drafter, left, langs, to.structured_reports, len(studies) - len(left))
        for record, study in zip(records, left, strict=True):
            results.write(render(record, to.kind, langs), study_id(study), "error" in record)
            failures += "error" in record
    print(f"m3fm: {len(studies)} studies are in {to.output}; {failures} failed", file=sys.stderr)
    return failures
