"""The page's plots, as SVG."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.metrics import auc, roc_curve

from ..metrics.classification import Column, calibration_bins
from ..model import Space
from ..records import Case
from ..verdict import language_name

MAX_TSNE_CASES, MIN_TSNE_POINTS = 300, 5
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser draws the text, so a label may be in any script
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
COLOURS = [mpl.colormaps["tab20"](i) for i in (*range(0, 20, 2), *range(1, 20, 2))]


def curves(columns: Sequence[Column]) -> Iterator[tuple[str, bytes]]:
    """For each modality, the ROC and calibration curves of its labels that have both classes."""
    usable = [column for column in columns if 0 < column.truth.sum() < len(column.truth)]
    for modality in dict.fromkeys(column.modality for column in usable):
        with mpl.rc_context(STYLE):
            figure = Figure((10.5, 4), layout="constrained")
            roc, calibration = figure.subplots(1, 2)
            _unit_square(roc, "1 − specificity", "Sensitivity")
            _unit_square(calibration, "Mean probability in the bin", "Share with the label")
            for i, column in enumerate(c for c in usable if c.modality == modality):
                colour = COLOURS[i % len(COLOURS)]
                alarms, hits, _ = roc_curve(column.truth, column.scores)
                roc.plot(alarms, hits, color=colour, label=f"{column.label} (AUC {auc(alarms, hits):.2f})")
                bins = calibration_bins(column.scores)
                bins = bins[:, bins.any(axis=0)]
                sizes = bins.sum(axis=0)
                points = column.scores @ bins / sizes, column.truth @ bins / sizes
                calibration.plot(*points, color=colour, linewidth=0.8)
                calibration.scatter(*points, s=4 + 120 * sizes / sizes.sum(), color=colour)
            figure.legend(loc="outside right upper", frameon=False)
            yield (
                f"ROC and calibration ({modality}). A dot's area follows its bin's share of the studies.",
                _svg(figure),
            )


def embedding_map(space: Space, cases: Sequence[Case], seed: int) -> Iterator[tuple[str, bytes]]:
    with mpl.rc_context(STYLE):
        figure = Figure((7.5, 4.8), layout="constrained")
        if count := draw_embeddings(figure.subplots(), space, cases, seed):
            figure.legend(loc="outside right upper", frameon=False)
            yield f"t-SNE of the shared space: the images and reference reports of {count} studies.", _svg(figure)


def draw_embeddings(axes: Axes, space: Space, cases: Sequence[Case], seed: int) -> int:
    """A t-SNE of a sample's images and reference reports, by modality and language. Returns the sample's size."""
    sample = [cases[i] for i in np.random.default_rng(seed).permutation(len(cases))[:MAX_TSNE_CASES]]
    groups = {}
    for modality in dict.fromkeys(case.modality for case in cases):
        own = [case for case in sample if case.modality == modality]
        prefix = f"{modality.upper()}: " if modality else ""
        if imaged := [case for case in own if case.files]:
            vectors = space.images(imaged)
            groups[f"{prefix}image", "o"] = vectors[~np.isnan(vectors).any(axis=1)]
        for lang in space.model.languages:
            if reported := [case for case in own if case.report(lang)]:
                groups[f"{prefix}{language_name(lang)} report", "x" if lang == "en" else "+"] = space.texts(
                    reported, lang
                )
    if sum(map(len, groups.values())) < MIN_TSNE_POINTS:
        return 0
    vectors = np.concatenate(list(groups.values()))
    points = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), init="random", random_state=seed).fit_transform(vectors)
    parts = np.split(points, np.cumsum([len(group) for group in groups.values()])[:-1])
    for (label, marker), part in zip(groups, parts, strict=True):
        axes.scatter(part[:, 0], part[:, 1], s=18, marker=marker, alpha=0.7, linewidths=1, label=label)
    axes.set(xticks=[], yticks=[])
    return len(sample)


def _unit_square(axes: Axes, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    axes.set(xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
