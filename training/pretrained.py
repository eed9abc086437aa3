"""Take a new model's vision and text encoders from pretrained ones."""

from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import AutoConfig, AutoImageProcessor, AutoModel, AutoTokenizer
from transformers.utils import logging

from ..checkpoint import load
from ..configuration_m3fm import M3FMConfig
from ..downloads import hub_access
from ..processing.tokenization_m3fm import M3FMTokenizer


def _config(key: str, name: str) -> Any:
    try:
        with hub_access(name):
            return AutoConfig.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        is_path = name.startswith((".", "/")) and not Path(name).exists()
        cause = "there is no such folder; train that model first" if is_path else str(error).splitlines()[0]
        raise ValueError(f"model.{key}: cannot load {name}: {cause}") from None


def load_backbone(name: str, config: Any) -> Any:
    """A pretrained encoder, in fp32, with as many layers as `config` keeps."""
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
            "Run once with a network, or name a folder copied from a machine that has one."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
    if missing := sorted(key for key in info["missing_keys"] if not key.startswith("pooler.")):  # we use no pooler
        raise OSError(f"the backbone {name} lacks {len(missing)} weights, such as {missing[0]}")
    return backbone


def vision_backbone(name: str, layers: int | None) -> tuple[Any, dict[str, Any]]:
    """A model from the Hub or timm, or the vision encoder of an M3FM checkpoint, and its input's normalisation."""
    config = _config("backbone", name)
    if isinstance(config, M3FMConfig):
        if layers:
            raise ValueError(f"model.backbone_layers cannot shorten {name}, which is an M3FM checkpoint")
        model, processor = load(name, dtype=torch.float32)
        backbone, source = model.m3fm.vision_model, processor.image_processor
    else:
        with hub_access(name):
            backbone, source = load_backbone(name, _cut(config, layers)), AutoImageProcessor.from_pretrained(name)
    timm = getattr(source, "data_config", None)
    return backbone, {f"image_{key}": timm[key] if timm else getattr(source, f"image_{key}") for key in ("mean", "std")}


def _cut(config: Any, layers: int | None) -> Any:
    """Without its labels, its later layers, or the text half of CLIP and its kin."""
    config = getattr(config, "vision_config", config)
    if layers:
        config.num_hidden_layers = layers
        if hasattr(config, "stage_names"):
            config.stage_names = config.stage_names[: layers + 1]
            config.set_output_features_output_indices(None, None)
    if config.model_type == "timm_wrapper":
        config.label_names = None
    else:
        config.id2label, config.label2id = {}, {}
    return config


def text_encoder_config(name: str) -> Any:
    config = _config("text_encoder", name)
    if config.is_encoder_decoder or not hasattr(config, "vocab_size"):
        raise ValueError(f"model.text_encoder: {name} is not a text encoder like BERT")
    return config


@torch.no_grad()
def adopt_text_encoder(encoder: Any, tokenizer: M3FMTokenizer, name: str) -> None:
    """
    Give `encoder` the pretrained weights, over our own vocabulary, which the decoder shares and writes without loss.

    A token starts as the mean of the pieces that the pretrained tokenizer cuts it into.
    """
    pretrained = load_backbone(name, text_encoder_config(name))
    with hub_access(name):
        theirs = AutoTokenizer.from_pretrained(name)
    table = pretrained.get_input_embeddings().weight
    texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    pieces, marks = theirs(texts, add_special_tokens=False).input_ids, theirs("").input_ids
    for token in tokenizer.all_special_ids:
        pieces[token] = marks[-1:] if token == tokenizer.eos_token_id else marks[:1]
    average = table.mean(0)
    rows = torch.stack([table[own].mean(0) if own else average for own in pieces])
    pretrained.set_input_embeddings(nn.Embedding.from_pretrained(rows))
    encoder.load_state_dict(pretrained.state_dict())


@torch.no_grad()
def fit_positions(backbone: Any, size: int) -> None:
    """Resize DINOv2's table of positions once. It is made for 518 px, and would be resized in every forward pass."""
    if backbone.config.model_type == "dinov2":
        embeddings, config = backbone.embeddings, backbone.config
        tokens = torch.zeros(1, (size // config.patch_size) ** 2 + 1, config.hidden_size)
        embeddings.position_embeddings.data = embeddings.interpolate_pos_encoding(tokens, size, size).contiguous()
        config.image_size = size
