"""Give a trained model more findings, tokens or languages, keeping what it knows."""

import copy
from collections.abc import Collection

from ..configuration_m3fm import M3FMConfig
from ..modeling_m3fm import M3FMForReportGeneration
from ..states import State
from .context import StageContext
from .pretrained import adopt_text_encoder
from .text.texts import vocabulary_text
from .text.vocabulary import grow_tokenizer, merges_of

SCORING = ("image_head.", "joint_head.", "calibration_")


def _axes(config: M3FMConfig) -> dict[str, tuple[int, list[tuple]]]:
    """For the weights that are laid out by finding: the axis, and what each place on it stands for."""
    names = [(name,) for name in config.finding_names]
    pairs = [(kind, *name) for kind in config.modalities for name in names]
    states = [(*name, state) for name in names for state in range(1, len(State))]
    axes: dict[str, tuple[int, list[tuple]]] = {
        "image_head.value_and_score.": (0, [(part, *pair) for part in ("value", "score") for pair in pairs]),
        "image_head.layout.": (0, list(pairs)),
        "joint_head.": (0, list(pairs)),
        "embedding_head.": (0, list(names)),
        "calibration_": (0, list(pairs)),
    }
    if not config.writes_sentences:
        axes["decoder.condition_bias."] = (1, [*((kind, "modality") for kind in config.modalities), *states])
    return axes


def _copy_by_finding(
    old: M3FMForReportGeneration, new: M3FMForReportGeneration, only_scores_of: Collection[str] | None = None
) -> None:
    """Copy the places that both models have."""
    before, after, weights = _axes(old.config), _axes(new.config), new.state_dict()
    for key, tensor in old.state_dict().items():
        prefix = next((prefix for prefix in before if key.startswith(prefix)), None)
        if prefix is None or not (only_scores_of is None or key.startswith(SCORING)):
            continue
        source, target = (t.view(-1) if prefix == "calibration_" else t for t in (tensor, weights[key]))
        (axis, places), new_places = before[prefix], after[prefix][1]
        for index, place in enumerate(places):
            if place in new_places and (only_scores_of is None or place[-1] in only_scores_of):
                target.select(axis, new_places.index(place)).copy_(source.select(axis, index))


def grow_findings(old: M3FMForReportGeneration, findings: dict[str, list[str]]) -> M3FMForReportGeneration:
    """A copy that scores `findings`: more than `old`, or fewer. If it loses a modality, its gate is untrained."""
    config = copy.deepcopy(old.config)
    config.findings = findings
    new = M3FMForReportGeneration(config).to(old.device)
    new.decoder.condition_bias.weight.data.zero_()  # a new finding leaves reports as they were until they are trained
    apart = (*_axes(config), *(("gate.",) if config.modalities != old.config.modalities else ()))
    new.load_state_dict({key: t for key, t in old.state_dict().items() if not key.startswith(apart)}, strict=False)
    _copy_by_finding(old, new)
    return new


def copy_scores(old: M3FMForReportGeneration, new: M3FMForReportGeneration, names: Collection[str]) -> None:
    """Make `new` score these findings as `old` does. The two must be alike below their last layers."""
    _copy_by_finding(old, new, names)


def resize_vocabulary(model: M3FMForReportGeneration, size: int) -> None:
    model.m3fm.text_model.resize_token_embeddings(size, mean_resizing=False)
    model.decoder.embed_tokens = model._get_resized_embeddings(model.decoder.embed_tokens, size, mean_resizing=False)
    model.config.decoder.vocab_size = model.config.text_encoder_config.vocab_size = size


def learn_vocabulary(run: StageContext) -> None:
    """Learn tokens for the recipe's languages that have none yet: all of them for a new model."""
    old, text = run.processor.tokenizer, run.recipe.text
    untrained = not merges_of(old)
    if languages := [lang for lang in run.recipe.languages if untrained or lang not in old.lang_tokens]:
        reports, pretrained = vocabulary_text(run, languages), untrained and run.recipe.model.text_encoder
        new = grow_tokenizer(old, reports, languages, text.new_tokens, text.min_patients, phrases=not pretrained)
        run.processor.tokenizer = new
        resize_vocabulary(run.model, len(new))
        if pretrained:
            adopt_text_encoder(run.model.m3fm.text_model, new, pretrained)
    tokenizer = run.processor.tokenizer
    for lang in run.recipe.languages:
        run.model.config.lang_token_ids[lang] = tokenizer.convert_tokens_to_ids(tokenizer.lang_tokens[lang])
