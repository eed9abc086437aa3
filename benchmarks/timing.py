"""Time jobs side by side, interleaved, so that they meet the same machine."""

import argparse
import contextlib
import io
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch

from m3fm.cli import main

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Job = Callable[[], object]
Case = Callable[[argparse.Namespace], None]


def race(title: str, jobs: dict[str, Job], rounds: int, warm: bool = True) -> None:
    """Print each job's median and range, and its time over the first job's."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + warm):
        for name, job in jobs.items():
            started = time.perf_counter()
            job()
            if DEVICE == "cuda":
                torch.cuda.synchronize()
            times[name].append(1000 * (time.perf_counter() - started))
    print(title)
    first = statistics.median(next(iter(times.values()))[warm:])
    for name, own in times.items():
        median = statistics.median(own := own[warm:])
        print(f"  {name}: {median:.0f} ms ({min(own):.0f}-{max(own):.0f}), {median / first:.2f}x", flush=True)


def command(*words: str) -> None:
    """Run `m3fm` in this process, so that its imports are not timed."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        main(words)


def radiographs(data: Path) -> list[str]:
    return [str(path) for path in sorted((data / "nih" / "images").iterdir())]


def run_cases(description: str | None, cases: dict[str, Case]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    for name in args.cases or cases:
        cases[name](args)
