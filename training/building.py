"""Build the model that a recipe starts from."""

from typing import Any

import pyarrow.compute as pc
import torch
from datasets import Dataset

from ..checkpoint import load
from ..configuration_m3fm import M3FMConfig
from ..data.manifest.reader import typed_labels
from ..modeling_m3fm import M3FMForReportGeneration
from ..processing.catalogue import Catalogue, built_in, entry_for, implied, with_entries
from ..processing.image_processing_m3fm import M3FMImageProcessor
from ..processing.processing_m3fm import M3FMProcessor
from .growth import grow_findings, resize_vocabulary
from .pretrained import fit_positions, text_encoder_config, vision_backbone
from .recipe import Classifier, Encoder, Recipe
from .sources import column, equals
from .text.vocabulary import byte_tokenizer


def findings_of(recipe: Recipe, rows: Dataset) -> dict[str, list[str]]:
    """By modality: the recipe's findings, or where it names none, the labels of the training rows."""
    findings = {}
    for kind in sorted(set(pc.unique(column(rows, "modality")).to_pylist()) - {"other"}):
        labels = column(rows, "labels").filter(equals(rows, "modality", kind) & equals(rows, "split", "train"))
        findings[kind] = recipe.findings.get(kind) or sorted(pc.unique(pc.list_flatten(labels)).to_pylist())
    return findings


def catalogue_for(recipe: Recipe, rows: Dataset, base: Catalogue) -> Catalogue:
    """`base`, with the recipe's entries, and one for each label that both lack, under the name that was typed."""
    catalogue = with_entries(recipe.catalogue, built_in() | base)
    typed = typed_labels(rows)
    unknown = {name for names in findings_of(recipe, rows).values() for name in names} - catalogue.keys()
    return catalogue | {name: entry_for(typed.get(name, name))[1] for name in sorted(unknown)}


def finding_settings(recipe: Recipe, findings: dict[str, list[str]], catalogue: Catalogue) -> dict[str, Any]:
    """What follows from the catalogue for a model that scores `findings`. A user's own labels are named first."""
    order = {name: place for place, name in enumerate(built_in())}
    names = sorted({name for names in findings.values() for name in names} - set(recipe.scores_only))
    qualifiers = [name for name in names if catalogue[name]["kind"] in ("site", "qualifier")]
    particulars = [name for name in names if name in qualifiers or "opacity" in implied(name, catalogue)]
    return {
        "catalogue": catalogue,
        "findings": {kind: sorted(own, key=lambda name: order.get(name, -1)) for kind, own in findings.items()},
        "implied_by": {"opacity": particulars} if "opacity" in names and particulars else {},
        "qualifiers": qualifiers,
    }


def new_model(recipe: Recipe, rows: Dataset) -> tuple[M3FMForReportGeneration, M3FMProcessor]:
    """Random weights over the pretrained backbone, with a tokenizer of bytes until a stage needs a better one."""
    spec = recipe.model
    if unknown := set(spec.config) - set(M3FMConfig.__dataclass_fields__):
        raise ValueError(f"model.config: M3FMConfig has no setting '{min(unknown)}'")
    findings = findings_of(recipe, rows)
    settings = finding_settings(recipe, findings, catalogue_for(recipe, rows, {}))
    settings |= {"denied": {kind: recipe.denied.get(kind, []) for kind in findings}} | spec.config
    settings["lang_token_ids"] = {lang: index for index, lang in enumerate(recipe.languages, 2)}
    settings["locates_findings"] = any(stage.stage == "encoder" for stage in recipe.stages)
    normalisation: dict[str, Any] = {}
    if spec.backbone:
        backbone, normalisation = vision_backbone(spec.backbone, spec.backbone_layers)
        if settings["locates_findings"]:
            fit_positions(backbone, settings.get("image_size", M3FMConfig.image_size))
        settings["vision_config"] = backbone.config
    if spec.text_encoder:
        settings["text_encoder_config"] = text_encoder_config(spec.text_encoder)
    config = M3FMConfig.from_preset(spec.preset, **settings)
    model = M3FMForReportGeneration(config)
    if spec.backbone:
        model.m3fm.vision_model.load_state_dict(backbone.state_dict())
    tokenizer = byte_tokenizer(recipe.languages, config.decoder.max_position_embeddings)
    resize_vocabulary(model, len(tokenizer))
    return model, M3FMProcessor(M3FMImageProcessor(config.image_size, **normalisation), tokenizer)


def starting_model(recipe: Recipe, rows: Dataset) -> tuple[M3FMForReportGeneration, M3FMProcessor]:
    if recipe.init is None:
        return new_model(recipe, rows)
    model, processor = load(None if recipe.init == "default" else recipe.init, dtype=torch.float32)
    findings = {kind: list(names) for kind, names in model.config.findings.items()}
    for kind, names in findings_of(recipe, rows).items():
        if kind not in findings:
            raise ValueError(f"{recipe.init} reads no {kind}: train a new model, without 'init'")
        if any(isinstance(stage, Classifier | Encoder) for stage in recipe.stages):  # or their scores would be random
            findings[kind] += [name for name in names if name not in findings[kind]]
    if findings != model.config.findings:
        model = grow_findings(model, findings)
    catalogue = catalogue_for(recipe, rows, model.config.catalogue)
    catalogue |= {name: entry_for(name)[1] for name in model.config.finding_names if name not in catalogue}
    model.config.update(finding_settings(recipe, findings, catalogue))
    model.config.denied |= recipe.denied
    return model, processor
