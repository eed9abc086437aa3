"""Each stage's loss, as a module round the model. `targets` is what `Trainer` takes for the labels."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..heads import Patches
from ..losses import IGNORED, alignment_mse, box_loss, findings_loss, info_nce, language_loss, margin_loss, mirror_loss
from ..model_outputs import M3FMReading
from ..modeling_m3fm import M3FMForReportGeneration
from .feature_cache import remembered_texts
from .images.vision import VisionSplit
from .recipe import Classifier, MultiMedCLIP, MultiMedLM
from .targets import mirrored_names
from .text.padding import next_token_logits, text_features

Outputs = dict[str, Tensor]


class Objective(nn.Module):
    def __init__(self, model: M3FMForReportGeneration, vision: VisionSplit | None = None) -> None:
        super().__init__()
        self.model, self.vision = model, vision

    def train(self, mode: bool = True) -> "Objective":
        """What is frozen keeps its dropout off and its batch statistics still."""
        super().train(mode)
        for module in self.modules():
            if (parameters := list(module.parameters())) and not any(p.requires_grad for p in parameters):
                module.eval()
        return self

    def patches(self, hidden: Tensor) -> Patches:
        return self.model.m3fm.patches(hidden if self.vision is None else self.vision.top(hidden))


class ClassifierObjective(Objective):
    """The last `len(twins)` rows of a batch are the mirror images of the rows `twins`."""

    def __init__(self, model: M3FMForReportGeneration, vision: VisionSplit, stage: Classifier) -> None:
        super().__init__(model, vision)
        names = model.config.finding_names
        self.stage, self.swapped = stage, [names.index(name) for name in mirrored_names(names)]

    def forward(
        self, hidden: Tensor, modality: Tensor, targets: Tensor, by_lung: Tensor, inside: Tensor, twins: Tensor
    ) -> Outputs:
        seen, stage = self.model.image_head(self.patches(hidden), modality), self.stage
        weights = targets.new_tensor([1, stage.lung_weight, stage.lung_weight]).repeat_interleave(targets.shape[1])
        logits = torch.cat([seen.logits, seen.by_lung.flatten(1)], 1)
        loss = findings_loss(logits, torch.cat([targets, by_lung.flatten(1)], 1), weights)
        loss += stage.box_weight * box_loss(seen.attention, inside)
        originals = len(hidden) - len(twins)
        loss += stage.mirror_weight * mirror_loss(seen.logits[twins], seen.logits[originals:, self.swapped])
        return {"loss": loss, "logits": seen.logits, "modality": modality}


class GateObjective(Objective):
    """A decoy's targets are all 0."""

    def forward(self, hidden: Tensor, targets: Tensor) -> Outputs:
        return {"loss": findings_loss(self.model.gate.head(self.patches(hidden)), targets)}


class MultiMedCLIPObjective(Objective):
    """
    InfoNCE draws images to English, and MSE other languages. A findings loss on all keeps findings in the space.

    `anchored` holds English where it is, for a model whose images are already aligned and are not at hand.
    """

    def __init__(
        self, model: M3FMForReportGeneration, vision: VisionSplit | None, stage: MultiMedCLIP, anchored: bool
    ) -> None:
        super().__init__(model, vision)
        self.stage, self.anchor = stage, copy.deepcopy(model.m3fm) if anchored else None

    def forward(
        self,
        input_ids: Tensor,
        has_text: Tensor,
        targets: Tensor,
        hidden: Tensor | None = None,
        image_rows: Tensor | None = None,
        image_targets: Tensor | None = None,
        foreign_ids: Tensor | None = None,
        foreign_rows: Tensor | None = None,
    ) -> Outputs:
        encoder, stage = self.model.m3fm, self.stage
        english = text_features(self.model, input_ids)
        # Every process must enter every loss, so a batch that lacks a kind of row brings an empty one.
        nothing = input_ids.new_zeros(0)
        image_rows, foreign_rows = (nothing if rows is None else rows for rows in (image_rows, foreign_rows))
        images = english[:0] if hidden is None else encoder.embed_patches(self.patches(hidden))
        foreign = english[:0] if foreign_ids is None else text_features(self.model, foreign_ids)

        placed = torch.zeros_like(english).index_copy(0, image_rows, images.to(english.dtype))
        paired = torch.zeros_like(has_text).index_fill(0, image_rows, True) & has_text
        contrastive = info_nce(placed, english, encoder.similarity_scale(), paired)
        if self.anchor is None:
            mse = alignment_mse(foreign, english[foreign_rows].detach())
        else:
            fixed = self.anchor.get_text_features(input_ids)
            mse = alignment_mse(foreign, fixed[foreign_rows]) + alignment_mse(english, fixed)
        logits = self.model.embedding_logits(torch.cat([english, foreign, images]))
        known = torch.cat([targets, targets[foreign_rows], targets[:0] if image_targets is None else image_targets])
        findings = findings_loss(logits, known)
        return {
            "loss": stage.contrastive_weight * contrastive + stage.mse_weight * mse + stage.findings_weight * findings
        }


class MarginObjective(Objective):
    """Each image meets its own report, and every other in the batch, in the texts' standardised space."""

    def __init__(
        self, model: M3FMForReportGeneration, vision: VisionSplit, margin: float, mean: Tensor, scale: Tensor
    ) -> None:
        super().__init__(model, vision)
        self.margin, self.mean, self.scale, self.embed = margin, mean, scale, remembered_texts(model.m3fm)

    def forward(self, hidden: Tensor, input_ids: Tensor, targets: Tensor, **_: Tensor) -> Outputs:
        images, written = self.model.m3fm.vision_projection(self.patches(hidden)), (targets != IGNORED).any(1)
        texts = (self.embed(input_ids) - self.mean) / self.scale
        differing = (input_ids[:, None] != input_ids).any(2) & written[:, None] & written
        return {"loss": margin_loss(images, texts, written.diag(), differing, self.margin)}


class MultiMedLMObjective(Objective):
    """Rebuild a report from its own embedding, made noisy so that an image's can stand in for it."""

    def __init__(self, model: M3FMForReportGeneration, stage: MultiMedLM) -> None:
        super().__init__(model)
        fixed = not (stage.tune_text_encoder or stage.input_dropout)
        self.stage, self.remembered = stage, remembered_texts(model.m3fm) if fixed else None

    def forward(self, input_ids: Tensor, targets: Tensor, modality: Tensor, states: Tensor) -> Outputs:
        stage, pad = self.stage, self.model.config.pad_token_id
        kept = input_ids != pad
        if self.training:
            kept[:, 1:] &= torch.rand(kept[:, 1:].shape, device=kept.device) >= stage.input_dropout
        embeds = self.remembered(input_ids) if self.remembered else text_features(self.model, input_ids, kept)
        if self.training:
            # A stranger's embedding teaches the decoder to follow the states where the two disagree.
            swapped = torch.rand(len(embeds), 1, device=embeds.device) < stage.swap
            embeds = embeds.roll(1, 0).where(swapped, embeds)
            embeds = F.normalize(embeds + stage.noise * torch.randn_like(embeds), dim=-1)
        logits = next_token_logits(self.model, input_ids, self.model.memory(embeds, modality, states))
        return {"loss": language_loss(logits, targets)}


class SentenceObjective(Objective):
    """Write a sentence from its statement alone, with no constraint."""

    def forward(self, input_ids: Tensor, targets: Tensor, conditions: Tensor) -> Outputs:
        no_image = conditions.new_zeros(len(conditions), self.model.config.projection_dim)
        memory = self.model.decoder.memory(no_image, conditions)
        return {"loss": language_loss(self.model.decoder(input_ids, memory), targets)}


class FineTuneObjective(Objective):
    """Write a report from its image's embedding."""

    def forward(self, hidden: Tensor, input_ids: Tensor, targets: Tensor, modality: Tensor, states: Tensor) -> Outputs:
        memory = self.model.memory(self.model.m3fm.embed_patches(self.patches(hidden)), modality, states)
        return {"loss": language_loss(next_token_logits(self.model, input_ids, memory), targets)}


class JointObjective(Objective):
    def forward(self, embeds: Tensor, logits: Tensor, modality: Tensor, reports: Tensor, targets: Tensor) -> Outputs:
        joint = self.model.joint_logits(M3FMReading(embeds, logits, modality), reports)
        return {"loss": findings_loss(joint, targets), "logits": joint, "modality": modality}
