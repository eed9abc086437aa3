"""Give a trained model more findings, tokens or languages, keeping what it knows."""

import copy

import torch

from ..configuration_m3fm import M3FMConfig
from ..modeling_m3fm import M3FMForReportGeneration
from ..readings import STATE_COUNT
from .context import Run
from .texts import vocabulary_text
from .vocabulary import grow_tokenizer


def _axes(config: M3FMConfig) -> dict[str, tuple[int, list[tuple]]]:
    """For the weights that are laid out by finding: the axis, and what each place on it stands for."""
    names = [(name,) for name in config.finding_names]
    pairs = [(kind, *name) for kind in config.modalities for name in names]
    states = [(*name, state) for name in names for state in range(1, STATE_COUNT)]
    return {
        "image_head.value_and_score.": (0, [(part, *pair) for part in ("value", "score") for pair in pairs]),
        "image_head.layout.": (0, list(pairs)),
        "joint_head.": (0, list(pairs)),
        "embedding_head.": (0, list(names)),
        "calibration_": (1, list(names)),
        "decoder.condition_bias.": (1, [*((kind, "modality") for kind in config.modalities), *states]),
    }


def grow_findings(old: M3FMForReportGeneration, findings: dict[str, list[str]]) -> M3FMForReportGeneration:
    config = copy.deepcopy(old.config)
    config.findings = findings
    new = M3FMForReportGeneration(config)
    new.decoder.condition_bias.weight.data.zero_()  # a new finding leaves reports as they were until they are trained
    before, after, weights = _axes(old.config), _axes(config), new.state_dict()
    for key, tensor in old.state_dict().items():
        if prefix := next((prefix for prefix in before if key.startswith(prefix)), None):
            axis, places = after[prefix]
            weights[key].index_copy_(axis, torch.tensor([places.index(p) for p in before[prefix][1]]).long(), tensor)
        else:
            weights[key].copy_(tensor)
    return new


def resize_vocabulary(model: M3FMForReportGeneration, size: int) -> None:
    model.m3fm.text_model.resize_token_embeddings(size, mean_resizing=False)
    model.decoder.embed_tokens = model._get_resized_embeddings(model.decoder.embed_tokens, size, mean_resizing=False)
    model.config.decoder.vocab_size = model.config.text_encoder_config.vocab_size = size


def learn_vocabulary(run: Run) -> None:
    """Learn tokens for the recipe's languages that have none yet: all of them for a new model."""
    old, text = run.processor.tokenizer, run.recipe.text
    untrained = len(old) == 256 + len(old.all_special_ids)
    if languages := [lang for lang in run.recipe.languages if untrained or lang not in old.lang_tokens]:
        new = grow_tokenizer(old, vocabulary_text(run, languages), languages, text.new_tokens, text.min_patients)
        run.processor.tokenizer = new
        run.model.config.lang_token_ids = {lang: new.convert_tokens_to_ids(t) for lang, t in new.lang_tokens.items()}
        resize_vocabulary(run.model, len(new))
