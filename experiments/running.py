"""Train and run the models that some tables need, in several processes, and only what is not done yet."""

import logging
import multiprocessing
import os
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import redirect_stderr, redirect_stdout
from graphlib import TopologicalSorter

import torch
import yaml

from ..training.runner import train
from .predicting import RememberingDrafter, predict
from .suite import Task
from .workspace import Workspace

logger = logging.getLogger(__name__)

Job = tuple[str, int]  # a model and a seed


def pending(space: Workspace, shown: Sequence[str]) -> dict[Job, list[Task]]:
    """What is left to train or to predict, in the suite's order."""
    jobs: dict[Job, list[Task]] = defaultdict(list)

    def require(name: str, seeds: Sequence[int]) -> None:
        for seed in space.suite.seeds(name, seeds):
            if not space.is_trained(name, seed):
                jobs.setdefault((name, seed), [])
                for parent in space.suite.models[name].parents:
                    require(parent, [seed])

    for name, task in dict.fromkeys(space.suite.tasks(shown)):
        for seed in space.suite.seeds(name, space.seeds):
            if not space.predictions(name, seed, task).exists():
                jobs[name, seed].append(task)
                require(name, [seed])
    for name in space.suite.examined(shown):
        require(name, space.seeds)
    order = list(space.suite.models)
    return dict(sorted(jobs.items(), key=lambda job: order.index(job[0][0])))


def run_jobs(space: Workspace, jobs: dict[Job, list[Task]], processes: int) -> list[Job]:
    """A job that fails stops only those that start from it. Returns all that did not finish."""
    graph: TopologicalSorter[Job] = TopologicalSorter()
    for name, seed in jobs:
        names = [] if space.is_trained(name, seed) else space.suite.models[name].parents
        parents = [(parent, own) for parent in names for own in space.suite.seeds(parent, [seed])]
        graph.add((name, seed), *(parent for parent in parents if not space.is_trained(*parent)))
    graph.prepare()
    unfinished, ready, threads = list(jobs), set[Job](), max(1, torch.get_num_threads() // processes)
    running: dict[Future[float], Job] = {}
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start, (threads,)) as pool:
        while (ready := ready | set(graph.get_ready())) or running:
            for job in [job for job in jobs if job in ready][: processes - len(running)]:
                ready.remove(job)
                running[pool.submit(_work, space, *job, jobs[job])] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job = running.pop(future)
                if isinstance(error := future.exception(), BrokenExecutor):
                    raise OSError("a worker was killed, perhaps for memory. Run again, with fewer --jobs, to resume")
                if error:
                    logger.error("%s, seed %d, failed: %s", *job, error)
                else:
                    graph.done(job)
                    unfinished.remove(job)
                    logger.info("%s, seed %d: %.0f s; %d to go", *job, future.result(), len(unfinished))
    return unfinished


def _start(threads: int) -> None:
    """A worker ends with its parent. Left behind by a kill, it would hold its run's lock."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    torch.set_num_threads(threads)
    threading.Thread(target=watch, daemon=True).start()


def _work(space: Workspace, name: str, seed: int, tasks: Sequence[Task]) -> float:
    """Returns the seconds that it took. Its output goes to the run's `log.txt`."""
    started, folder = time.monotonic(), space.folder(name, seed)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log.txt").open("a", encoding="utf-8") as log, redirect_stdout(log), redirect_stderr(log):
        logging.basicConfig(format="%(message)s", stream=log, force=True)
        logging.getLogger("m3fm").setLevel(logging.INFO)
        try:
            recipe = space.recipe(name, seed)
            if not space.is_trained(name, seed):
                settings = {"format": recipe.format} | recipe.model_dump(exclude_unset=True)
                (folder / "recipe.yaml").write_text(yaml.safe_dump(settings, sort_keys=False), "utf-8")
                train(recipe, space.data, space.checkpoint(name, seed), cache=space.cache)
            drafter = RememberingDrafter(space.checkpoint(name, seed), recipe.tuned_blocks, space.cache)
            for task in tasks:
                predictions = predict(drafter, space.references(task.data).cases, task.method)
                path = space.predictions(name, seed, task)
                lines = "".join(p.model_dump_json(exclude_defaults=True) + "\n" for p in predictions)
                path.with_suffix(".partial").write_text(lines, "utf-8")
                path.with_suffix(".partial").replace(path)
        except Exception:
            traceback.print_exc()
            raise
    return time.monotonic() - started
