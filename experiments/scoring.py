"""Turn predictions into a table of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..evaluation import controls
from ..evaluation.matching import SystemOutput
from ..evaluation.metrics.bootstrap import Figures, Resampler, Tally, defined_mean, interval, number
from ..evaluation.metrics.classification import classification_figures, label_columns
from ..evaluation.model import Space
from ..evaluation.records import Prediction, read_records
from ..evaluation.references import References
from ..evaluation.scoring import Scorer, figures_of
from ..evaluation.summary import Result
from ..inference.drafter import Drafter
from ..processing.lexicon import QUALIFIERS
from . import baselines
from .references import group
from .suite import Column, Row, TableSpec, Task
from .workspace import Workspace

FORMAT = 1


@dataclass
class System:
    """A row's predictions, by seed. A baseline has one list for all seeds."""

    title: str
    seeds: list[list[Prediction]]
    kind: str = "model"
    tallies: dict[tuple, list[Tally]] = field(default_factory=dict)
    figures: dict[tuple, Figures] = field(default_factory=dict)


class Judge:
    """Scores systems on one set. All share the resamples of its patients, so their differences are paired."""

    def __init__(self, workspace: Workspace, references: References) -> None:
        self.workspace, self.references, self.cases = workspace, references, references.cases
        self.resampler = Resampler([case.patient or None for case in self.cases])
        self.spaces: dict[tuple[str, int], Space] = {}

    def draws(self, system: System, column: Column) -> np.ndarray:
        """(seeds, draws). A column's `space` is that model's, of the same seed."""
        count = len(self.workspace.seeds) if column.space else len(system.seeds)
        return np.array([self._figure(system, place, column) for place in range(count)])

    def _figure(self, system: System, place: int, column: Column) -> np.ndarray:
        lang, _, name = column.figure.rpartition(".")
        whole, key = (place, lang, column.space), (place, lang, column.space, column.within)
        if key not in system.figures:
            predictions, mask = system.seeds[place % len(system.seeds)], group(self.references, column.within)
            if not lang:
                system.figures[key] = self._of_scores(predictions, mask)
            elif any(lang in prediction.reports for prediction in predictions):
                if whole not in system.tallies:
                    scorer = Scorer(self.cases, lang, self._space(column.space, place))
                    system.tallies[whole] = scorer.against_reports(predictions)
                system.figures[key] = self._of_reports(predictions, lang, mask, system.tallies[whole])
        return system.figures.get(key, {}).get((name,), np.full(len(self.resampler.counts), np.nan))

    def _of_reports(self, predictions: list[Prediction], lang: str, mask: np.ndarray, tallies: list[Tally]) -> Figures:
        figures = {key[1:]: draws for key, draws in figures_of(self.resampler, lang, tallies, mask).items()}
        common = [
            draws
            for key, draws in figures.items()
            if key[-1] == "balanced_accuracy" and key[-2] in self.workspace.suite.common_findings
        ]
        if common:
            figures["common_accuracy",] = defined_mean(np.array(common).T)
        texts = [prediction.report(lang) for prediction, kept in zip(predictions, mask, strict=True) if kept]
        return figures | {("distinct",): np.array([len(set(texts))], float)}

    def _of_scores(self, predictions: list[Prediction], mask: np.ndarray) -> Figures:
        columns = label_columns(self.cases, SystemOutput(predictions))
        columns = [c for c in columns if c.label not in QUALIFIERS]  # a side is no disease
        figures = classification_figures(self.resampler, columns, mask)
        aucs = [draws for key, draws in figures.items() if key[-1] == "mean_auc"]
        return {("auc",): defined_mean(np.array(aucs).T)} if aucs else {}

    def _space(self, name: str | None, place: int) -> Space | None:
        if name and (name, place) not in self.spaces:
            checkpoint = self.workspace.checkpoint(name, self.workspace.seeds[place])
            self.spaces[name, place] = Space(Drafter(str(checkpoint)))
        return self.spaces[name, place] if name else None

    def count(self, column: Column) -> list[int]:
        """Studies and patients."""
        return list(self.resampler.headcount(group(self.references, column.within)).values())


def score_table(workspace: Workspace, table: TableSpec) -> Result:
    """A block of rows for each set. It holds no report and no id."""
    return {
        "format": FORMAT,
        "split": workspace.split,
        "seeds": workspace.seeds,
        "columns": [column.model_dump(exclude_none=True) for column in table.columns],
        "blocks": [_block(workspace, table, data, rows) for data, rows in table.rows_by_data().items()],
    }


def _block(workspace: Workspace, table: TableSpec, data: str, rows: Sequence[Row]) -> Result:
    judge = Judge(workspace, workspace.references(data))
    systems = []
    for row in rows:
        if row.model:
            seeds = workspace.suite.seeds(row.model, workspace.seeds)
            paths = [workspace.predictions(row.model, seed, Task(data, row.method)) for seed in seeds]
            systems.append(System(row.title, [read_records(path, Prediction) for path in paths]))
    by_title = {system.title: system for system in systems}
    systems += _baselines(judge.references, table, systems[0])

    def cell(system: System, column: Column) -> Result | None:
        draws = judge.draws(system, column)
        if column.versus:
            if system.title == column.versus:
                return None
            draws = draws - judge.draws(by_title[column.versus], column)
        if np.isnan(draws[:, 0]).any():
            return None
        return {
            "mean": number(draws[:, 0].mean()),
            "seeds": [number(value) for value in draws[:, 0]],
            "interval": interval(defined_mean(draws.T), column.level or 95),
        }

    scored = [{"title": s.title, "kind": s.kind, "cells": [cell(s, c) for c in table.columns]} for s in systems]
    quoted = [
        {"title": row.title, "kind": "quoted", "cells": [row.quoted.get(column.title) for column in table.columns]}
        for row in rows
        if row.quoted
    ]
    return {
        "title": workspace.suite.data[data].title or data,
        "counts": [judge.count(column) for column in table.columns],
        "rows": scored + quoted,
    }


def _baselines(references: References, table: TableSpec, first: System) -> list[System]:
    langs = sorted({column.figure.rpartition(".")[0] for column in table.columns} - {""})
    systems = [
        System("Constant, image ignored", [baselines.constant(references, langs)], "control"),
        System("Nearest training thumbnail", [baselines.nearest(references, langs)], "control"),
    ]
    if orders := controls.shuffles(references.cases, 0):
        shuffled = [[own[i] for i in orders[place % len(orders)]] for place, own in enumerate(first.seeds)]
        systems.append(System("First row, images shuffled", shuffled, "control"))
    if table.ceiling:
        systems.append(System("Best training report, by hindsight", [baselines.ceiling(references, langs)], "control"))
    return systems
