"""A table's plot, and the maps of shared spaces."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from ..evaluation.model import Space
from ..evaluation.rendering.plots import STYLE, draw_embeddings
from ..inference.drafter import Drafter
from .suite import Map
from .workspace import Workspace

DPI = 110


def plot_table(result: dict[str, Any], path: Path) -> None:
    """The first column, a panel a set: each row's mean, its interval over patients, and its seeds."""
    blocks = result["blocks"]
    panels = [[row for row in block["rows"] if isinstance(row["cells"][0], dict)] for block in blocks]
    with mpl.rc_context(STYLE):
        figure = Figure((7.5, 0.6 + sum(0.4 + 0.22 * len(rows) for rows in panels)), layout="constrained")
        heights = [len(rows) + 1 for rows in panels]
        grid = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        for axes, block, rows in zip(grid, blocks, panels, strict=True):
            for place, row in enumerate(rows):
                cell, colour = row["cells"][0], "C0" if row["kind"] == "model" else "0.5"
                axes.plot(cell["interval"] or [cell["mean"]] * 2, [place] * 2, color=colour, linewidth=1)
                axes.plot(cell["seeds"], [place] * len(cell["seeds"]), "|", color=colour)
                axes.plot(cell["mean"], place, "o", color=colour, markersize=5)
            axes.set_yticks(range(len(rows)), [row["title"] for row in rows])
            axes.set_title(block["title"], loc="left")
            axes.grid(axis="x", color="0.9")
            axes.invert_yaxis()
        grid[-1].set_xlabel(f"{result['columns'][0]['title']}: mean, interval over patients, and a tick a seed")
        figure.savefig(path, dpi=DPI)


def plot_map(workspace: Workspace, plot: Map, path: Path) -> None:
    """Of the first seed."""
    cases, seed = workspace.references(plot.data).cases, workspace.seeds[0]
    with mpl.rc_context(STYLE):
        figure = Figure((3.3 * len(plot.panels), 3.7), layout="constrained")
        grid = figure.subplots(1, len(plot.panels), squeeze=False)[0]
        for axes, (title, name) in zip(grid, plot.panels.items(), strict=True):
            draw_embeddings(axes, Space(Drafter(str(workspace.checkpoint(name, seed)))), cases, seed)
            axes.set_title(title)
        figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
        figure.savefig(path, dpi=DPI)
