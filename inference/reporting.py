"""Draft many studies, and write each result as soon as it is ready."""

import hashlib
import io
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from ..processing.messages import Message, message_of
from .outputs.formats import Record, in_language, preamble, render
from .outputs.journal import Results, open_results, study_id
from .studies.study import Study

if TYPE_CHECKING:
    from .drafter import Drafter

LOG_SECONDS = 10  # between progress lines, when standard error is not a terminal
MODEL_FILES = ("*.safetensors", "pytorch_model*.bin", "config.json", "processor_config.json", "tokenizer.json")
NO_STRUCTURED_REPORT = Message("No Structured Report was written: {0}.", "未生成结构化报告：{0}。")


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


def model_digest(name: str) -> str:
    """Of a loaded checkpoint's files. A folder may be trained again, and a Hub model replaced, under its old name."""
    folder = Path(name)
    if not folder.is_dir():
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(name, "config.json")
        folder = Path(cached).parent if isinstance(cached, str) else folder
    digest = hashlib.sha256()
    for path in sorted(path for pattern in MODEL_FILES for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _settings(drafter: "Drafter", langs: Sequence[str]) -> dict[str, Any]:
    """What must stay the same within one output."""
    return {"model": drafter.name, "weights": model_digest(drafter.name), "languages": list(langs)}


def _with_structured_reports(records: Iterable[Record], folder: Path, settings: dict[str, Any]) -> Iterator[Record]:
    from .outputs.structured_report import write_structured_report

    folder.mkdir(parents=True, exist_ok=True)
    for record in records:
        if "error" not in record:
            try:
                record["structured_report"] = str(write_structured_report(record, folder, settings))
            except ValueError as error:
                warning = in_language(NO_STRUCTURED_REPORT.format(message_of(error)), settings["languages"])
                record["warnings"] = [*record["warnings"], warning]
        yield record


def _with_progress(records: Iterable[Record], total: int, done: int = 0) -> Iterator[Record]:
    interval = 0.2 if sys.stderr.isatty() else LOG_SECONDS
    with tqdm(total=total, initial=done, unit="study", mininterval=interval, disable=total < 2) as progress:
        for record in records:
            if sys.stdout.isatty():
                progress.clear()
            yield record
            progress.update()


def _not_yet_in(results: Results, studies: Sequence[Study]) -> tuple[list[Study], int]:
    """The studies that the output lacks, and how many of the others are errors there."""
    left, failures = [], 0
    unclaimed = results.done.total() - results.done[None]
    for study in studies:
        if unclaimed and results.done[key := study_id(study)]:
            results.done[key] -= 1
            unclaimed, failures = unclaimed - 1, failures + (key in results.failed)
        else:
            left.append(study)
    if unclaimed:
        notice = "are of files that have since changed or gone. A changed file gets a new record, after its old one"
        print(f"m3fm: {unclaimed} earlier records {notice}", file=sys.stderr)
    return left, failures


def report(drafter: "Drafter", studies: Sequence[Study], langs: Sequence[str], to: Destination) -> int:
    """Write one record a study, in order, and return how many of them are errors, in this run or a resumed one."""
    settings = _settings(drafter, langs) if to.output or to.structured_reports else {}

    def drafted(wanted: Iterable[Study], done: int = 0) -> Iterator[Record]:
        records = drafter.draft(wanted, langs)
        if to.structured_reports:
            records = _with_structured_reports(records, to.structured_reports, settings)
        return _with_progress(records, len(studies), done)

    if to.output is None:
        failures = 0
        write_stdout(preamble(to.kind, langs))
        for record in drafted(studies):
            write_stdout(render(record, to.kind, langs))
            failures += "error" in record
        return failures

    keys: deque[str] = deque()

    def noted(study: Study) -> Study:
        """A file that is replaced after it is read must not pass for done."""
        keys.append(study_id(study))
        return study

    folder = str(to.structured_reports.resolve()) if to.structured_reports else None
    run = {**settings, "format": to.kind, "structured reports": folder}
    with open_results(to.output, to.resume, run, preamble(to.kind, langs)) as results:
        left, failures = _not_yet_in(results, studies)
        for record in drafted(map(noted, left), len(studies) - len(left)):
            results.write(render(record, to.kind, langs), keys.popleft(), "error" in record)
            failures += "error" in record
    print(f"m3fm: {len(studies)} studies are in {to.output}; {failures} failed", file=sys.stderr)
    return failures
