"""Run what a suite's tables and maps need, and write them."""

import json
import shutil
from collections.abc import Iterator, Sequence

from .markdown import render
from .plots import plot_map, plot_table
from .running import pending, run_jobs
from .scoring import score_table
from .workspace import Workspace


def run_suite(workspace: Workspace, shown: Sequence[str], processes: int = 1) -> Iterator[tuple[str, str]]:
    """Each result's name and its Markdown, as it is written. After a failure, those that are whole still are."""
    suite, folder = workspace.suite, workspace.results
    jobs = pending(workspace, shown)
    unfinished = run_jobs(workspace, jobs, processes) if jobs else []
    folder.mkdir(parents=True, exist_ok=True)
    for name in shown:
        for stale in (folder / f"{name}.{suffix}" for suffix in ("json", "md", "png")):
            stale.unlink(missing_ok=True)
        if pending(workspace, [name]):
            continue
        if name in suite.maps:
            plot_map(workspace, suite.maps[name], folder / f"{name}.png")
            yield name, f"See {folder / name}.png\n"
            continue
        result = score_table(workspace, suite.tables[name])
        (folder / f"{name}.json").write_text(json.dumps(result, ensure_ascii=False), "utf-8")
        (folder / f"{name}.md").write_text(text := render(result), "utf-8")
        if suite.tables[name].plot:
            plot_table(result, folder / f"{name}.png")
        yield name, text
    if not unfinished and {*shown} == {*suite.tables, *suite.maps}:
        shutil.rmtree(workspace.cache, ignore_errors=True)
    if unfinished:
        log = workspace.folder(*unfinished[0]) / "log.txt"
        raise ValueError(f"{len(unfinished)} runs did not finish; see {log}. The same command tries them again")
