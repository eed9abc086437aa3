"""A checkpoint's model card, filled from its configuration, the record of its training, and its evaluations."""

import json
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from ..checkpoint import EVALUATIONS, TRAINING
from ..configuration_m3fm import M3FMConfig
from ..evaluation.rendering.tables import Table
from ..evaluation.summary import Result
from ..inference.drafter import Drafter
from ..serialization import notice
from .evaluations import FEWEST_PATIENTS, model_index, read_record, stored_evaluations, tables, to_stored
from .widgets import Widget, record_widgets

CALIBRATING = ("calibrate", "labels", "recalibrate")
STAGE_COLUMNS = {
    "epochs": "Epochs / 轮数",
    "batch_size": "Batch / 批大小",
    "learning_rate": "Learning rate / 学习率",
    "tuned_blocks": "Tuned vision blocks / 微调的视觉层数",
}


def card_files(
    drafter: Drafter, checkpoint: Path, name: str, evaluations: Mapping[str, Result], images: Sequence[Path] | None
) -> dict[str, str | bytes]:
    """The card and the files that it is made from. `evaluations` join those that the checkpoint already has."""
    record = read_record(checkpoint / TRAINING)
    evaluations = stored_evaluations(checkpoint) | dict(evaluations)
    widgets = record_widgets(drafter, images)
    made: dict[str, str | bytes] = {widget.name: widget.png for widget in widgets}
    made["README.md"] = model_card(drafter.model.config, name, record, evaluations, widgets)
    if record:
        made[TRAINING] = json.dumps(record, indent=1)
    if evaluations:
        made[EVALUATIONS] = to_stored(evaluations)
    return made


def model_card(
    config: M3FMConfig,
    name: str,
    record: dict[str, Any] | None,
    evaluations: Mapping[str, Result],
    widgets: Sequence[Widget],
) -> str:
    """`name` is what the card's example loads, and `record` is the run's `training.json`."""
    stages = record["stages"] if record else []
    calibrations = [place for place, stage in enumerate(stages) if stage["settings"]["stage"] in CALIBRATING]
    figures = stages[calibrations[-1]]["validation"] if calibrations else {}
    validation = {kind: own for kind, own in figures.items() if kind in config.modalities}
    before = stages[: calibrations[-1]] if calibrations else []
    results = list(model_index(evaluations))
    metadata: dict[str, Any] = {"eval_results": results, "model_name": "M3FM"} if results else {}
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"text": as_text, "table": as_markdown}
    body = environment.from_string(files(__package__).joinpath("card.md.jinja").read_text("utf-8")).render(
        config=config,
        introduction=notice.introduction(config, name),
        terms=notice.terms(config),
        base_model=notice.provenance(config).get("base_model"),
        evaluations=[(title, result, tables(result)) for title, result in evaluations.items()],
        fewest_patients=FEWEST_PATIENTS,
        validation=_validation(config, validation),
        cross_fitted=sorted({stage["settings"].get("cross_fit") for stage in before} - {None}),
        stages=_stages(stages),
    )
    widget = [widget.metadata() for widget in widgets] or None
    return notice.front_matter(config, widget=widget, **metadata) + body


def _validation(config: M3FMConfig, validation: dict[str, dict[str, Any]]) -> Table:
    rows = [
        [
            f"{finding} ({kind})",
            f"{row['auc']:.2f} [{row['ci95'][0]:.2f}, {row['ci95'][1]:.2f}]",
            f"{row['positives']} / {row['images']}",
            str(config.thresholds.get(kind, {}).get(finding, "–")),
        ]
        for kind, findings in validation.items()
        for finding, row in findings.items()
        if "auc" in row
    ]
    return Table("", ["", "AUC", "Positives of images / 阳性数与图像数", "Threshold / 阈值"], rows)


def _stages(stages: list[dict[str, Any]]) -> Table:
    rows = [
        [s["settings"]["stage"], *(str(s["settings"].get(key, "")) for key in STAGE_COLUMNS), str(s["minutes"])]
        for s in stages
    ]
    return Table("", ["Stage / 阶段", *STAGE_COLUMNS.values(), "Minutes / 分钟"], rows)


def as_text(text: str) -> str:
    """Labels and names are the user's. Keep them from becoming a link, a tag, a cell or a line."""
    return re.sub(r"[\\`*<>|&#]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def as_markdown(table: Table) -> str:
    header, *rows = ("| " + " | ".join(map(as_text, row)) + " |" for row in (table.header, *table.rows))
    return "\n".join([header, "|---" * len(table.header) + "|", *rows])
