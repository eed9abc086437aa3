"""A suite: the YAML file that lists models to train, and the tables and maps that compare them."""

import graphlib
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeInt, model_validator

from ..training.recipe import Recipe, Section, find_file, read_recipe, read_settings

BUILT_IN = Path(__file__).parent / "suites"

FIGURE = (
    r"^(auc|[a-z]{2,3}\.((lung_)?(bleu[1-4]|rouge_l|cider)|(common|finding|side)_accuracy|distinct|"
    r"embedding_distance(_sd)?))$"
)
GROUP = "^(sex [FM]|age (under 40|40 to 59|60 and over)|modality (ct|cxr)|label .+|leaked|not leaked)$"

Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_.]*$")]  # it names a file
Method = Literal["draft", "translate", "translate_reference", "scores", "joint", "typed"]


class Data(Section):
    """What is scored: a manifest, or with `layout` a public data set's folder."""

    path: str = "."
    layout: str | None = None
    options: dict[str, Any] = {}
    title: str | None = None


class Model(Section):
    """
    A recipe, with keys `set` as on the command line, and then cut down to the `stages` at these places.

    The value `$name` is that model's checkpoint, of the same seed. A model with its own `seed` is trained once.
    """

    recipe: str
    set: dict[str, Any] = {}
    stages: list[NonNegativeInt] = []
    seed: NonNegativeInt | None = None

    @property
    def parents(self) -> list[str]:
        return [value[1:] for value in self.set.values() if isinstance(value, str) and value.startswith("$")]


class Task(NamedTuple):
    """One way of running a model on one set."""

    data: str
    method: Method


class Column(Section):
    title: str
    figure: Annotated[str, Field(pattern=FIGURE)]
    within: Annotated[str, Field(pattern=GROUP)] | None = None
    space: Name | None = None
    level: Literal[95, 99] | None = None
    versus: str | None = None

    @model_validator(mode="after")
    def _distances_have_a_space(self) -> Self:
        if ("embedding" in self.figure) != bool(self.space):
            raise ValueError("'space' goes with an embedding distance, and names the model that embeds the reports")
        return self


class Row(Section):
    """A model of ours, or figures `quoted` from elsewhere."""

    title: str
    model: Name | None = None
    method: Method = "draft"
    data: Name | None = None
    quoted: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.model) == bool(self.quoted):
            raise ValueError("give either 'model' or 'quoted'")
        return self


class TableSpec(Section):
    data: Name
    columns: Annotated[list[Column], Field(min_length=1)]
    rows: Annotated[list[Row], Field(min_length=1)]
    ceiling: bool = False
    plot: bool = False

    @model_validator(mode="before")
    @classmethod
    def _without_consensus(cls, values: Any) -> Any:
        """m3fm 0.1 had the method `consensus`. Such a row shows the plain draft, and its title says so."""
        try:
            rows = [row for row in values["rows"] if row.get("method") == "consensus"]
            titles = {row["title"]: f"{row['title']} [not run: these are the plain drafts]" for row in rows}
            renamed = [
                row | {"title": titles[row["title"]], "method": "draft"} if row in rows else row
                for row in values["rows"]
            ]
            columns = [
                c | {"versus": titles[c["versus"]]} if c.get("versus") in titles else c for c in values["columns"]
            ]
        except (LookupError, TypeError, AttributeError):  # the fields' own checks will say what is wrong
            return values
        return values | {"rows": renamed, "columns": columns}

    def rows_by_data(self) -> dict[str, list[Row]]:
        names = [row.data or self.data for row in self.rows]
        return {name: [row for row, own in zip(self.rows, names, strict=True) if own == name] for name in names}

    @model_validator(mode="after")
    def _compares_own_rows(self) -> Self:
        for name, rows in self.rows_by_data().items():
            titles = [row.title for row in rows if row.model]
            if not titles or len(set(titles)) < len(titles):
                raise ValueError(f"the rows on '{name}' need a model, and titles that differ")
            if unknown := {column.versus for column in self.columns} - {None, *titles}:
                raise ValueError(f"'versus' names no row on '{name}': {unknown.pop()}")
        return self


class Map(Section):
    """A t-SNE of each model's shared space. `panels` gives a title's model."""

    data: Name
    panels: Annotated[dict[str, Name], Field(min_length=1)]


class Suite(Section):
    """See docs/experiments.md for each key."""

    format: Literal[1] = 1
    common_findings: list[str] = []
    data: dict[Name, Data]
    models: dict[Name, Model]
    tables: dict[Name, TableSpec] = {}
    maps: dict[Name, Map] = {}

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        shown = [*self.tables, *self.maps]
        if twice := self.tables.keys() & self.maps.keys():
            raise ValueError(f"'{min(twice)}' is both a table and a map")
        models = {*self.examined(shown), *(name for name, _ in self.tasks(shown))}
        models.update(parent for model in self.models.values() for parent in model.parents)
        data = {task.data for _, task in self.tasks(shown)} | {plot.data for plot in self.maps.values()}
        for kind, unknown in (("model", models - set(self.models)), ("data", data - set(self.data))):
            if unknown:
                raise ValueError(f"there is no {kind} '{min(unknown)}'")
        try:
            graphlib.TopologicalSorter({name: model.parents for name, model in self.models.items()}).prepare()
        except graphlib.CycleError as error:
            raise ValueError(f"models start from each other: {', '.join(error.args[1])}") from None
        return self

    def tasks(self, shown: Sequence[str]) -> Iterator[tuple[str, Task]]:
        """The predictions that these tables need, each with its model."""
        for table in (self.tables[name] for name in shown if name in self.tables):
            yield from ((row.model, Task(row.data or table.data, row.method)) for row in table.rows if row.model)

    def examined(self, shown: Sequence[str]) -> Iterator[str]:
        """The models whose shared space these tables and maps look into."""
        for name in shown:
            if name in self.maps:
                yield from self.maps[name].panels.values()
            else:
                yield from (column.space for column in self.tables[name].columns if column.space)

    def seeds(self, name: str, seeds: Sequence[int]) -> list[int]:
        """Those that the model is trained with, when these are asked for."""
        own = self.models[name].seed
        return list(seeds) if own is None else [own]

    def recipe(self, name: str, seed: int, checkpoint_of: Callable[[str], Path]) -> Recipe:
        model = self.models[name]
        paths = {f"${parent}": str(checkpoint_of(parent)) for parent in model.parents}
        values = {key: paths.get(v, v) if isinstance(v, str) else v for key, v in model.set.items()} | {"seed": seed}
        try:
            words = [f"--{key}={json.dumps(value)}" for key, value in values.items()]
            if model.stages:
                stages = read_recipe(model.recipe, words).model_dump(exclude_unset=True)["stages"]
                if max(model.stages) >= len(stages):
                    raise ValueError(f"its recipe has {len(stages)} stages, counted from 0")
                words.append(f"--stages={json.dumps([stages[place] for place in model.stages])}")
            return read_recipe(model.recipe, words)
        except ValueError as error:
            raise ValueError(f"the model '{name}': {error}") from None


def read_suite(name: str) -> Suite:
    """Read a file, or a built-in suite by name. A model's recipe is a file beside the suite, or a built-in name."""
    path = find_file(name, BUILT_IN, "suite")
    suite = read_settings(path, Suite)
    for model in suite.models.values():
        if (path.parent / model.recipe).is_file():
            model.recipe = str(path.parent / model.recipe)
    return suite
