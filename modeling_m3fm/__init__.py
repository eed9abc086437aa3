"""Draft chest X-ray and CT reports in English and Chinese.

After `import m3fm`, transformers' Auto classes know M3FM. The import itself loads neither torch nor transformers.
"""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

import wrapt

from .errors import UnreadableImageError
from .serialization.export import needed_by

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


def _import_after(trigger: str, module: str) -> None:
    """
    Import `module` as soon as anything has imported `trigger`.

    To import it now would make `m3fm --help`, and each quick refusal, wait for torch. Never to import it would make
    `AutoModel.from_pretrained` ask whether to trust a checkpoint's code. One of the modules that it needs may be the
    one that is importing `trigger`, so it also waits until none of them is half imported.
    """
    unfinished = {trigger, *needed_by([module])}

    def finished(imported: ModuleType) -> None:
        unfinished.discard(imported.__name__)
        if trigger not in unfinished and unfinished.isdisjoint(sys.modules):
            importlib.import_module(module)

    for name in sorted(unfinished):
        wrapt.register_post_import_hook(finished, name)


_import_after("transformers", "m3fm.auto")
_import_after("transformers.pipelines", "m3fm.inference.pipeline")
