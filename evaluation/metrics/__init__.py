"""The metrics, and their bootstrap. The `evaluate.Metric` classes are slow to import, so that waits for their use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .evaluate_metrics import Bleu, Cider, FindingAccuracy, Meteor, ReportMetric, RougeL

__all__ = ["Bleu", "Cider", "FindingAccuracy", "Meteor", "ReportMetric", "RougeL"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".evaluate_metrics", __name__), name)
