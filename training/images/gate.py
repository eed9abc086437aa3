"""Train the input gate: which modality an image is, and whether it is a chest image at all."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...configuration_m3fm import M3FMConfig
from ...heads import GATE_RANK, TRAITS
from ...modeling_m3fm import M3FMForReportGeneration
from ...processing.io.images import read_grey
from ..context import StageContext
from ..encoder.distortion import SPOILS
from ..objectives import GateObjective
from ..recipe import Calibrate, TrainerStage
from ..sources import column, each
from ..trainer import fit, make_plan
from .augmentation import Augmentation
from .decoys import decoy, soft_tissue_window, whole_field

DECOY_SHARE = {"ct": 2.0, "cxr": 0.25}  # other body parts look far more like a chest on CT
TURNED_SHARE = 0.2
LATERAL_VIEWS = 6
TRAIT_QUANTILE, FEWEST_FOR_TRAITS = 0.997, 300
DRAWS = 20_000
MOST_EPOCHS = 60
DISTANCE_QUANTILE, DISTANCE_MARGIN = 0.998, 1.25  # the margin is room for other hospitals


def _examples(run: StageContext, stage: Calibrate) -> Iterator[tuple[np.ndarray, str | None]]:
    """Squares and their modality, which is None for those to refuse. Each source gives about as many."""
    seed, rng = run.recipe.seed, np.random.default_rng(run.recipe.seed)
    sources, read = column(run.rows, "source").to_numpy(), run.processor.image_processor.square
    for source in np.unique(sources):
        indices = rng.permutation(np.flatnonzero((sources == source) & run.training & run.imaged))[: stage.gate_images]
        for index, row in zip(indices, each(run.rows, indices), strict=True):
            square, kind = read(row["images"][0]), row["modality"]
            yield Augmentation.draw(seed, index, int(rng.choice([0, 2, 3]))).apply(square), kind
            if run.model.config.locates_findings:  # its head has met the rest, and only the distances are fitted
                continue
            if kind == "ct" and rng.random() < 0.6:
                yield whole_field(Augmentation.draw(seed, index, 3).apply(square), rng), kind
            if kind == "ct" and rng.random() < 0.3:
                yield soft_tissue_window(Augmentation.draw(seed, index, 4).apply(square), rng), kind
            for _ in range(int(DECOY_SHARE[kind] + rng.random()) if stage.refuse else 0):
                turned = kind == "cxr" and rng.random() < TURNED_SHARE  # this model could not put it right
                yield np.rot90(square, int(rng.integers(1, 4))) if turned else decoy(square, kind, rng), None
    laterals = np.flatnonzero(run.training & (run.lateral | run.not_chest))[: stage.gate_images // LATERAL_VIEWS]
    for index, row in zip(laterals, each(run.rows, laterals), strict=True):
        square = read(read_grey(row["images"][0], laterals=True))
        yield from ((Augmentation.draw(seed, index, view).apply(square), None) for view in range(LATERAL_VIEWS))


def fit_gate(run: StageContext, stage: Calibrate, folder: Path) -> None:
    model, gate = run.model.eval(), run.model.gate
    examples, tokens, described, rows = _examples(run, stage), [], [], []
    with torch.no_grad():
        while chunk := list(islice(examples, 8)):
            pixel_values = run.processor.image_processor.pixel_values(np.stack([square for square, _ in chunk]))
            output = model.m3fm.vision_tokens(torch.from_numpy(pixel_values))
            tokens += list(output.half().cpu())
            described.append(gate.describe(model.m3fm.patches(output)))
            rows += [[kind == other for other in model.config.modalities] for _, kind in chunk]
    targets = torch.tensor(rows)

    for index, members in enumerate(targets.T):
        if members.sum() > 1:
            points = torch.cat(described)[members]
            gate.mean[index], gate.scale[index] = points.mean(0), points.std(0).clamp(min=1e-3)
            axes = torch.linalg.svd((points - gate.mean[index]) / gate.scale[index], full_matrices=False).Vh
            rank = min(GATE_RANK, len(axes) // 8)  # few enough that no one image can be rebuilt from them
            gate.basis[index] = torch.nn.functional.pad(axes[:rank].T, (0, GATE_RANK - rank))

    if model.config.locates_findings:
        return
    fit(
        GateObjective(model),
        [{"params": list(gate.head.parameters())}],
        lambda draws: {
            "hidden": torch.stack([tokens[draw["index"]] for draw in draws]).float(),
            "targets": targets[[draw["index"] for draw in draws]].float(),
        },
        make_plan(np.arange(len(tokens)), np.full(len(tokens), min(DRAWS / len(tokens), MOST_EPOCHS)), run.recipe.seed),
        np.arange(0),
        TrainerStage(learning_rate=2e-3, weight_decay=0.1),
        folder,
        run.recipe.seed,
    )


def set_refusal(model: M3FMForReportGeneration, described: Tensor, modality: Tensor) -> None:
    """Set each modality's limit from held-out images. One that has none is refused from now on."""
    distances = model.gate.distances(described).cpu()
    for index, kind in enumerate(model.config.modalities):
        if (modality == index).any():
            usual = distances[modality == index, index].quantile(DISTANCE_QUANTILE)
            model.config.refusal_distances[kind] = round(DISTANCE_MARGIN * float(usual), 2)


def set_trait_limits(config: M3FMConfig, traits: Tensor) -> None:
    """Raise the limit of each fault, until hardly any held-out chest is taken to have it."""
    if len(traits) >= FEWEST_FOR_TRAITS:
        usual = dict(zip(TRAITS, traits.float().quantile(TRAIT_QUANTILE, 0).tolist(), strict=True))
        config.trait_limits = {name: round(max(usual[name], 0.0), 2) for name in (*SPOILS, "mirrored", "child")}
