"""Where a suite's runs, predictions and results are kept."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from ..evaluation.references import References
from ..training.recipe import Recipe
from .references import references_of
from .suite import Suite, Task


@dataclass
class Workspace:
    """
    A run's folder is named after its recipe, its data and the runs that it starts from, and its predictions after
    their data. So a change trains or predicts anew, and nothing stale is taken for a result.
    """

    suite: Suite
    data: Path
    output: Path
    seeds: list[int]
    split: str
    _folders: dict[tuple[str, int], Path] = field(default_factory=dict)
    _references: dict[str, References] = field(default_factory=dict)
    _contents: dict[str, str] = field(default_factory=dict)

    @property
    def results(self) -> Path:
        return self.output / "results" / self.split

    @property
    def cache(self) -> Path:
        """The frozen blocks' features, which runs share until the whole suite is done."""
        return self.output / ".features"

    def references(self, name: str) -> References:
        if name not in self._references:
            self._references[name] = references_of(self.suite.data[name], self.data, self.split)
        return self._references[name]

    def recipe(self, name: str, seed: int) -> Recipe:
        return self.suite.recipe(name, seed, lambda parent: self.checkpoint(parent, seed))

    def folder(self, name: str, seed: int) -> Path:
        (seed,) = self.suite.seeds(name, [seed])
        if (name, seed) not in self._folders:
            recipe = self.suite.recipe(name, seed, lambda parent: self.folder(parent, seed).relative_to(self.output))
            contents = [self._content(source.path) for source in recipe.sources]
            digest = _digest(recipe.model_dump_json(exclude_defaults=True), *contents)
            self._folders[name, seed] = self.output / "models" / name / f"seed-{seed}-{digest}"
        return self._folders[name, seed]

    def checkpoint(self, name: str, seed: int) -> Path:
        return self.folder(name, seed) / "checkpoint"

    def is_trained(self, name: str, seed: int) -> bool:
        checkpoint = self.checkpoint(name, seed)
        return (checkpoint / "config.json").is_file() and not (checkpoint / ".work").exists()

    def predictions(self, name: str, seed: int, task: Task) -> Path:
        data = self.suite.data[task.data]
        digest = _digest(data.model_dump_json(exclude={"title"}), self._content(data.path))
        return self.folder(name, seed) / f"{task.data}-{self.split}-{task.method}-{digest}.jsonl"

    def _content(self, name: str) -> str:
        """A digest of a manifest, or of a folder's tables and the names and sizes of the files below it."""
        if name not in self._contents:
            path = self.data / name
            if not path.exists():
                raise ValueError(f"{path} does not exist: --data names the folder where the suite's paths start")
            own = sorted(file for file in [path, *path.glob("*")] if file.is_file())
            below = [f"{file.relative_to(path).as_posix()} {file.stat().st_size}" for file in _files_below(path)]
            self._contents[name] = _digest(*(hashlib.sha256(file.read_bytes()).hexdigest() for file in own), *below)
        return self._contents[name]


def _files_below(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*/**/*") if path.is_file())


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:8]
