"""Draft chest X-ray and CT reports in English and Chinese.

After `import m3fm`, transformers' Auto classes know M3FM. The import itself loads neither torch nor transformers.
"""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

import wrapt

from .errors import UnreadableImageError

if TYPE_CHECKING:
    from .checkpoint import default_checkpoint
    from .configuration_m3fm import M3FMConfig, M3FMDecoderConfig
    from .modeling_m3fm import M3FMForReportGeneration, M3FMModel
    from .processing.image_processing_m3fm import M3FMImageProcessor
    from .processing.processing_m3fm import M3FMProcessor
    from .processing.tokenization_m3fm import M3FMTokenizer

__version__ = "0.1.0"
__all__ = [
    "M3FMConfig",
    "M3FMDecoderConfig",
    "M3FMForReportGeneration",
    "M3FMImageProcessor",
    "M3FMModel",
    "M3FMProcessor",
    "M3FMTokenizer",
    "UnreadableImageError",
    "default_checkpoint",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'm3fm' has no attribute {name!r}")
    return getattr(importlib.import_module(".checkpoint" if name == "default_checkpoint" else ".auto", __name__), name)


# Registering the classes imports these modules, and any of them may be the one that first imports transformers.
# So it waits until none is half imported.
_REGISTRATION_NEEDS = (
    "transformers",
    "m3fm.configuration_m3fm",
    "m3fm.decoder",
    "m3fm.generation.decoding",
    "m3fm.heads",
    "m3fm.modeling_m3fm",
    "m3fm.model_outputs",
    "m3fm.decision.assessing",
    "m3fm.decision.picture_checks",
    "m3fm.decision.study_scores",
    "m3fm.decision.places",
    "m3fm.decision.measurements",
    "m3fm.decision.observing",
    "m3fm.decision.report_states",
    "m3fm.generation.report_writer",
    "m3fm.serialization.saving",
    "m3fm.generation.search",
    "m3fm.processing.image_processing_m3fm",
    "m3fm.processing.processing_m3fm",
    "m3fm.processing.tokenization_m3fm",
)
_unfinished = set(_REGISTRATION_NEEDS)


def _register_when_ready(module: ModuleType) -> None:
    _unfinished.discard(module.__name__)
    if _unfinished.isdisjoint(sys.modules):
        importlib.import_module(".auto", __name__)


for _name in _REGISTRATION_NEEDS:
    wrapt.register_post_import_hook(_register_when_ready, _name)
wrapt.register_post_import_hook(lambda _: importlib.import_module("m3fm.inference.pipeline"), "transformers.pipelines")
