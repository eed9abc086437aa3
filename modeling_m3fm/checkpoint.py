"""Load and save checkpoints, and assemble the default one."""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from huggingface_hub import constants

from .downloads import hub_access
from .serialization.export import code_files

if TYPE_CHECKING:
    from .modeling_m3fm import M3FMForReportGeneration
    from .processing.processing_m3fm import M3FMProcessor

BUNDLE = Path(__file__).parent / "weights"
ENCODER_WEIGHTS, OTHER_WEIGHTS = "encoder.safetensors", "heads_and_text.safetensors"
TRAINING, EVALUATIONS, WIDGETS = "training.json", "evaluations.json", "widget-*.png"
CARD_FILES = ("README.md", TRAINING, EVALUATIONS, WIDGETS)  # they describe one set of weights, so no save carries them


def load_settings(name: str | None = None) -> dict[str, Any]:
    """A checkpoint's `config.json`."""
    from .auto import M3FMConfig

    name = name or default_checkpoint()
    try:
        with hub_access(name):
            settings = M3FMConfig.get_config_dict(name)[0]
    except OSError as error:
        if Path(name).exists() or isinstance(error, ConnectionError):
            raise
        raise OSError(f"{name} is not a folder, and the Hub did not give it: {str(error).splitlines()[0]}") from error
    if settings.get("model_type") != M3FMConfig.model_type:
        raise ValueError(f"{name} is not an M3FM checkpoint")
    return settings


def load(name: str | None = None, **options: Any) -> tuple["M3FMForReportGeneration", "M3FMProcessor"]:
    """A folder's or a Hub repository's model and processor, with this package's code and never the checkpoint's."""
    from .auto import M3FMForReportGeneration, M3FMProcessor

    name = name or default_checkpoint()
    load_settings(name)  # for its errors, which name the cause
    with hub_access(name):
        model = M3FMForReportGeneration.from_pretrained(name, **options)
        return model, M3FMProcessor.from_pretrained(name, trust_remote_code=False)


def save(
    model: "M3FMForReportGeneration", processor: "M3FMProcessor", folder: Path, files: Mapping[str, str | bytes]
) -> None:
    """Write a new checkpoint folder, with further `files`. It appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        partial = Path(scratch) / folder.name
        processor.save_pretrained(partial)
        model.save_pretrained(partial)
        write_files(partial, files)
        partial.rename(folder)


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def default_checkpoint() -> str:
    """
    The folder of the default checkpoint.

    The package holds all of its weights, in half precision. The first call makes an ordinary checkpoint of them, with
    its code and card, under `M3FM_CACHE`: by default `m3fm` in the Hugging Face cache. It needs no network.
    """
    digest = hashlib.sha256("".join(code_files().values()).encode())  # the folder holds a copy
    for path in sorted(BUNDLE.iterdir()):
        digest.update(path.read_bytes())
    cache = Path(os.environ.get("M3FM_CACHE") or Path(constants.HF_HOME) / "m3fm").expanduser()
    folder = cache / f"default-{digest.hexdigest()[:12]}"
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            if not folder.is_dir():
                _assemble(folder)
    return str(folder)


def _assemble(folder: Path) -> None:
    import torch
    from safetensors.torch import load_file, save_file
    from transformers.utils import SAFE_WEIGHTS_NAME

    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        write_files(Path(scratch), {path.name: path.read_bytes() for path in BUNDLE.glob("*.json")})
        weights = load_file(BUNDLE / ENCODER_WEIGHTS) | load_file(BUNDLE / OTHER_WEIGHTS)
        save_file(weights, Path(scratch, SAFE_WEIGHTS_NAME))
        with torch.random.fork_rng(devices=[]):  # a caller's seed must not depend on whether the cache was warm
            model, processor = load(scratch, dtype=torch.float32)
        card = {path.name: path.read_bytes() for pattern in CARD_FILES for path in BUNDLE.glob(pattern)}
        save(model, processor, folder, card)
