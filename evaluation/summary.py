"""From draws to plain numbers, nested as the JSON output is."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .metrics.bootstrap import Figures, defined_mean, interval, number

Result = dict[str, Any]


def mean_of(runs: Sequence[Figures]) -> Figures:
    """Each figure's mean over the runs that define it."""
    keys = dict.fromkeys(key for run in runs for key in run)
    return {key: defined_mean(np.column_stack([run[key] for run in runs if key in run])) for key in keys}


def headlines(figures: Figures) -> Figures:
    """Without the tables by finding and by label."""
    return {key: draws for key, draws in figures.items() if len(key) <= 3}


def difference(ours: Figures, theirs: Figures) -> Figures:
    """Paired, since both come from the same resamples."""
    return {key: draws - theirs[key] for key, draws in ours.items() if key in theirs}


def summarise(figures: Figures, seeds: Sequence[Figures] = ()) -> Result:
    """Each figure as a number; beside it, its 95% interval under `intervals` and its spread over seeds under `sd`."""
    result: Result = {}
    for key, draws in figures.items():
        node = result
        for part in key[:-1]:
            node = node.setdefault(part, {})
        name = key[-1]
        node[name] = number(draws[0])
        if ends := interval(draws):
            node.setdefault("intervals", {})[name] = ends
            if name == "embedding_distance":
                node["intervals_99"] = {name: interval(draws, 99)}
        values = [seed[key][0] for seed in seeds if key in seed and not np.isnan(seed[key][0])]
        if len(values) > 1:
            node.setdefault("sd", {})[name] = number(np.std(values, ddof=1))
    return result
