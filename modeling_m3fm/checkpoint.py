"""Load and save checkpoints, and assemble the default one."""

import hashlib
import json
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
BUNDLE_WEIGHTS, BUNDLE_BACKBONE = "trained.safetensors", "backbone.json"
TRAINING, EVALUATIONS, WIDGETS = "training.json", "evaluations.json", "widget-*.png"
CARD_FILES = ("README.md", TRAINING, EVALUATIONS, WIDGETS)  # they describe one set of weights, so no save carries them
VISION = "m3fm.vision_model."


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


def weights_digest(weights: Mapping[str, Any]) -> str:
    """A hash of tensors' values. It ignores their names, which transformers changes between versions."""
    digests = sorted(hashlib.sha256(tensor.contiguous().numpy()).digest() for tensor in weights.values())
    return hashlib.sha256(b"".join(digests)).hexdigest()


def default_checkpoint() -> str:
    """
    The folder of the default checkpoint.

    The package holds the weights that we trained, and the rest of the backbone comes from the Hub. The first call
    joins them under `M3FM_CACHE`, by default `m3fm` in the Hugging Face cache. Later calls need no network.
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
    from safetensors.torch import load_file

    from .auto import M3FMConfig, M3FMForReportGeneration, M3FMProcessor

    config = M3FMConfig.from_pretrained(BUNDLE)
    backbone = json.loads((BUNDLE / BUNDLE_BACKBONE).read_text("utf-8"))
    trained = load_file(BUNDLE / BUNDLE_WEIGHTS)
    with torch.random.fork_rng(devices=[]):  # a caller's seed must not depend on whether the cache was warm
        pretrained = load_backbone(backbone["name"], config.vision_config).state_dict(prefix=VISION)
        model = M3FMForReportGeneration(config)
    frozen = {name: tensor for name, tensor in pretrained.items() if name not in trained}
    if weights_digest(frozen) != backbone["sha256"]:
        raise OSError(f"the backbone {backbone['name']} has changed since the default weights were trained over it")
    model.load_state_dict(frozen | trained)
    card = {path.name: path.read_bytes() for pattern in CARD_FILES for path in BUNDLE.glob(pattern)}
    save(model, M3FMProcessor.from_pretrained(BUNDLE, trust_remote_code=False), folder, card)


def load_backbone(name: str, config: Any) -> Any:
    """A pretrained encoder, in fp32, with as many layers as `config` keeps."""
    from transformers import AutoModel
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # the layers left out are no fault
    try:
        with hub_access(name):
            backbone, info = AutoModel.from_pretrained(
                name, config=config, dtype="float32", use_kernels=False, output_loading_info=True
            )
    except ConnectionError:
        raise
    except OSError as error:
        raise OSError(
            f"the backbone {name} is not in the Hugging Face cache, and could not be downloaded. "
            "Run once with a network, or pass --model with a folder copied from a machine that has one."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
    if missing := sorted(key for key in info["missing_keys"] if not key.startswith("pooler.")):  # we use no pooler
        raise OSError(f"the backbone {name} lacks {len(missing)} weights, such as {missing[0]}")
    return backbone
