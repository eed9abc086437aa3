"""M3FM (Liu et al., npj Digital Medicine 2025, doi 10.1038/s41746-024-01339-7)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel, Cache, GenerationMixin
from transformers import initialization as init
from transformers.modeling_outputs import BaseModelOutputWithPooling
from transformers.utils import ModelOutput

from m3fm.decision.assessing import read_study
from m3fm.decision.picture_checks import grey_levels, needed_corrections, put_right, refusals
from m3fm.decision.study_scores import as_probabilities
from m3fm.generation.report_writer import report_memory, write_reports
from m3fm.generation.search import search
from m3fm.processing.io.info import INFO_COLUMNS
from m3fm.serialization.saving import SelfContainedModel

from .configuration_m3fm import M3FMConfig
from .decoder import STATEMENT_CONDITIONS, M3FMDecoder
from .errors import NOT_A_CHEST, REFUSALS, SCORES_ONLY, UnreadableImageError
from .fast_encoder import can_speed_up, fast_hidden_states, near_a_limit
from .heads import FindingHead, InputGate, OutlineHead, Patches, PatchHead, PatchMaps, PictureHead
from .losses import info_nce, language_loss
from .model_outputs import M3FMReading
from .observations import Assessment
from .precision import fp32_matmul_fallback
from .states import State


@dataclass
class M3FMOutput(ModelOutput):
    """Unit-length embeddings, their scaled cosine similarities, and InfoNCE if asked for."""

    loss: Tensor | None = None
    logits_per_image: Tensor | None = None
    logits_per_text: Tensor | None = None
    image_embeds: Tensor | None = None
    text_embeds: Tensor | None = None


@dataclass
class M3FMReportOutput(ModelOutput):
    """Logits of the next token at each position, and their cross-entropy if there are labels."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    cache: Cache | None = None


class M3FMPreTrainedModel(SelfContainedModel):
    config_class = M3FMConfig
    base_model_prefix = "m3fm"
    input_modalities = ("image", "text")
    accepts_loss_kwargs = False
    _supports_sdpa = True
    _no_split_modules = ("M3FMModel", "M3FMDecoder", "InputGate", "PatchHead", "FindingHead", "OutlineHead")

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        for name, buffer in module.named_buffers(recurse=False):
            init.constant_(buffer, float(name.endswith("scale")))
        if isinstance(module, PatchMaps | OutlineHead):  # the transformer's small weights would leave it nearly linear
            for name, weight in module.named_parameters():
                if name.endswith("weight") and not name.startswith(("summary", "layout")):
                    init.normal_(weight, std=(3 * weight[0].numel()) ** -0.5)
        if isinstance(module, M3FMModel):
            init.constant_(module.logit_scale, math.log(1 / 0.07))
        if isinstance(module, M3FMForReportGeneration):
            init.zeros_(module.joint_head.weight)
            init.zeros_(module.image_head.layout.weight)


class M3FMModel(M3FMPreTrainedModel):
    """MultiMedCLIP: one vision encoder for all modalities and one text encoder for all languages, in one space."""

    _keys_to_ignore_on_load_unexpected = (r"^(decoder|gate|\w+_head|calibration_\w+)\b",)
    token_mean: Tensor
    token_scale: Tensor

    def __init__(self, config: M3FMConfig) -> None:
        super().__init__(config)
        self.vision_model = AutoModel.from_config(config.vision_config)
        timm_model = getattr(self.vision_model, "timm_model", None)
        self.vision_width = config.vision_config.hidden_size if timm_model is None else timm_model.num_features
        self.register_buffer("token_mean", torch.zeros(self.vision_width))
        self.register_buffer("token_scale", torch.ones(self.vision_width))
        self.vision_projection = PatchHead(self.vision_width, config.head_size, config.projection_dim)
        self.text_model = AutoModel.from_config(config.text_encoder_config)
        self.text_projection = nn.Linear(config.text_encoder_config.hidden_size, config.projection_dim)
        self.logit_scale = nn.Parameter(torch.zeros(1))
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.text_model.get_input_embeddings()

    def vision_tokens(self, pixel_values: Tensor) -> Tensor:
        """The backbone's output as (rows, tokens, width), whether it is a transformer or a convolutional network."""
        with fp32_matmul_fallback(self.token_mean):
            return self.as_tokens(self.vision_model(pixel_values.to(self.token_mean)).last_hidden_state)

    def as_tokens(self, hidden: Tensor) -> Tensor:
        if hidden.ndim == 3:
            return hidden
        return hidden.flatten(2).mT if hidden.shape[1] == self.vision_width else hidden.flatten(1, 2)

    def patches(self, tokens: Tensor) -> Patches:
        tokens = (tokens - self.token_mean) / self.token_scale
        extra = tokens.shape[1] - math.isqrt(tokens.shape[1]) ** 2  # class and register tokens come first
        return Patches(tokens[:, extra:], tokens[:, 0] if extra else tokens.mean(1))

    def embed_patches(self, patches: Patches) -> Tensor:
        return F.normalize(self.vision_projection(patches), dim=-1)

    def get_image_features(self, pixel_values: Tensor) -> Tensor:
        """Unit vectors in the shared space: (rows, projection_dim)."""
        return self.embed_patches(self.patches(self.vision_tokens(pixel_values)))

    def get_text_features(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        """Unit vectors in the shared space: (rows, projection_dim)."""
        input_ids = input_ids.to(self.device)
        mask = (input_ids != self.config.pad_token_id if attention_mask is None else attention_mask).to(input_ids)
        hidden = self.text_model(input_ids=input_ids, attention_mask=mask).last_hidden_state
        return F.normalize(self.text_projection((hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)), dim=-1)

    def similarity_scale(self) -> Tensor:
        return self.logit_scale.exp().clamp(max=100)

    def forward(
        self,
        input_ids: Tensor | None = None,
        pixel_values: Tensor | None = None,
        attention_mask: Tensor | None = None,
        return_loss: bool = False,
        **kwargs: Any,
    ) -> M3FMOutput:
        """Embed images, texts or both. With `return_loss`, row i of each must be a pair."""
        images = None if pixel_values is None else self.get_image_features(pixel_values)
        texts = None if input_ids is None else self.get_text_features(input_ids, attention_mask)
        if images is None or texts is None:
            return M3FMOutput(image_embeds=images, text_embeds=texts)
        scale = self.similarity_scale()
        logits = scale * images @ texts.T
        loss = info_nce(images, texts, scale, torch.ones_like(images[:, 0]).bool()) if return_loss else None
        return M3FMOutput(loss, logits, logits.T, images, texts)


class M3FMForReportGeneration(M3FMPreTrainedModel, GenerationMixin):
    """
    `M3FMModel` with the disease heads and MultiMedLM's decoder.

    Example:

    ```python
    >>> import m3fm
    >>> from pydicom.data import get_testdata_file
    >>> from transformers import AutoModel, AutoProcessor
    >>> name = m3fm.default_checkpoint()
    >>> model, processor = AutoModel.from_pretrained(name), AutoProcessor.from_pretrained(name)
    >>> reading = model.read(**processor(images=[get_testdata_file("RG1_J2KI.dcm")], return_tensors="pt"))
    >>> ids = model.generate(reading=reading.rows([0, 0]), lang=["en", "zh"])
    >>> english, chinese = processor.batch_decode(ids, skip_special_tokens=True)

    ```
    """

    calibration_scale: Tensor
    calibration_shift: Tensor

    def __init__(self, config: M3FMConfig) -> None:
        super().__init__(config)
        self.m3fm = M3FMModel(config)
        modalities, findings = len(config.modalities), len(config.finding_names)
        self.gate = InputGate(self.m3fm.vision_width, config.head_size, modalities)
        self.image_head = FindingHead(self.m3fm.vision_width, config.head_size, modalities, config.finding_names)
        if config.locates_findings:
            self.outline_head = OutlineHead(self.m3fm.vision_width, config.head_size)
            self.picture_head = PictureHead(self.m3fm.vision_width, config.head_size)
        self.embedding_head = nn.Linear(config.projection_dim, findings)
        self.joint_head = nn.Linear(2 * config.projection_dim, modalities * findings)
        self.register_buffer("calibration_scale", torch.ones(modalities, findings))
        self.register_buffer("calibration_shift", torch.zeros(modalities, findings))
        conditions = STATEMENT_CONDITIONS if config.writes_sentences else modalities + findings * (len(State) - 1)
        self.decoder = M3FMDecoder(config.decoder, config.projection_dim, conditions)
        self.post_init()

    def embedding_logits(self, embeds: Tensor) -> Tensor:
        """The findings that a point of the shared space carries, be it an image's or a text's."""
        return self.embedding_head(embeds * math.sqrt(embeds.shape[-1]))

    def read_patches(self, patches: Patches, image_info: Tensor | None = None) -> M3FMReading:
        """One row an image, as it lies. Only the gate refuses here."""
        kinds, distances = self.gate(patches)
        best, modality = kinds.max(1)
        readable = best.isfinite()
        if limits := self.config.refusal_distances:
            near = distances <= distances.new_tensor([limits.get(kind, -1.0) for kind in self.config.modalities])
            readable = (best > self.config.refusal_logit) & near.gather(1, modality[:, None])[:, 0]
        evidence, scale = self.image_head(patches, modality), self.calibration_scale[modality].float()
        logits = evidence.logits.float() * scale + self.calibration_shift[modality]
        maps = logits[..., None, None] - scale[..., None, None] * evidence.shortfalls()
        unknown = logits.new_full((len(logits), len(INFO_COLUMNS)), torch.nan)
        reading = M3FMReading(
            self.m3fm.embed_patches(patches),
            logits,
            modality,
            refusal=~readable * REFUSALS.index(NOT_A_CHEST),
            maps=maps,
            attention=evidence.attention.view_as(maps),
            info=unknown if image_info is None else image_info.to(logits),
        )
        if self.config.locates_findings:
            reading.outlines, reading.corrections = self.outline_head(patches), modality.new_zeros(len(modality), 2)
            reading.turn_logits, reading.traits = self.picture_head.turns_and_traits(patches)
        return reading

    def _read_in_full(self, pixel_values: Tensor, image_info: Tensor | None) -> M3FMReading:
        patches = self.m3fm.patches(self.m3fm.vision_tokens(pixel_values))
        with fp32_matmul_fallback(patches.grid):
            return self.read_patches(patches, image_info)

    def _read_as_given(self, pixel_values: Tensor, image_info: Tensor | None) -> M3FMReading:
        """Only an encoder that was tuned whole, and so in bf16, is known to bear that precision."""
        backbone = self.m3fm.vision_model
        if not (self.config.locates_findings and can_speed_up(backbone)):
            return self._read_in_full(pixel_values, image_info)
        tokens = self.m3fm.as_tokens(fast_hidden_states(backbone, pixel_values))
        images = self.read_patches(self.m3fm.patches(tokens), image_info)
        alone = images.info[:, INFO_COLUMNS.index("position_mm")].isnan()  # no one slice decides a scan
        if len(rows := (near_a_limit(images, self.config) & alone).nonzero()[:, 0]):
            images = images.with_rows(rows, self._read_in_full(pixel_values[rows], images.info[rows]))
        return images

    def read_images(self, pixel_values: Tensor, image_info: Tensor | None = None) -> M3FMReading:
        """One row an image. A turned or inverted one is put right and read again. See `refusal` for the rest."""
        images = self._read_as_given(pixel_values, image_info)
        if not self.config.locates_findings:
            return images
        corrections = needed_corrections(images, self.config)
        if len(rows := corrections.any(1).nonzero()[:, 0]):
            places = rows.to(pixel_values.device)
            pixel_values = pixel_values.index_copy(0, places, put_right(pixel_values[places], corrections[rows]))
            images = images.with_rows(rows, self._read_as_given(pixel_values[places], images.info[rows]))
        images.corrections, images.pixels = corrections, grey_levels(pixel_values).to(corrections.device)
        images.refusal = refusals(images, self.config)
        return images

    @torch.no_grad()
    def read(
        self, pixel_values: Tensor, study_sizes: Tensor | Sequence[int] | None = None, image_info: Tensor | None = None
    ) -> M3FMReading:
        """
        Encode once, for any number of languages and the classifier. One row a study.

        `pixel_values` is (studies, 3, size, size), (studies, views, 3, size, size), or all views in order with
        `study_sizes` giving each study's number. Raises `UnreadableImageError` for the studies that it cannot read.
        """
        if pixel_values.ndim == 5:
            pixel_values, study_sizes = pixel_values.flatten(0, 1), [pixel_values.shape[1]] * len(pixel_values)
        sizes = [1] * len(pixel_values) if study_sizes is None else [int(size) for size in study_sizes]
        if sum(sizes) != len(pixel_values) or min(sizes) < 1:
            raise ValueError(f"study_sizes must be positive and add up to the {len(pixel_values)} images")
        return self._assessed(self.read_images(pixel_values, image_info), sizes)

    def _assessed(self, reading: M3FMReading, sizes: Sequence[int] | None = None) -> M3FMReading:
        """The rows of studies, from those of their images unless that is done. Raises if any is refused."""
        if reading.assessments is None:
            studies = torch.arange(len(reading.embeds)).split(sizes or 1)
            reading = M3FMReading.join([read_study(reading.rows(views), self.config) for views in studies])
        _refuse_unreadable(reading)
        return reading

    def scores(self, reading: M3FMReading) -> list[dict[str, float]]:
        """Each row's probabilities, for the validated findings of its modality."""
        config, names = self.config, self.config.finding_names
        rows = as_probabilities(reading.logits.detach().float().cpu().numpy()).tolist()
        kinds = [config.modalities[index] for index in reading.modality.tolist()]
        return [
            {name: row[names.index(name)] for name in config.scored(kind)}
            for row, kind in zip(rows, kinds, strict=True)
        ]

    def joint_logits(self, reading: M3FMReading, report_embeds: Tensor) -> Tensor:
        """The paper's classifier, on the image's embedding joined to its report's, as a correction to `reading`."""
        corrections = self.joint_head(torch.cat([reading.embeds, report_embeds], -1))
        rows = torch.arange(len(corrections), device=corrections.device)
        return reading.logits + corrections.unflatten(1, self.calibration_scale.shape)[rows, reading.modality]

    @torch.no_grad()
    def with_report(self, reading: M3FMReading) -> M3FMReading:
        """`reading`, scored again from the image and the report that the model writes for it."""
        logits = self.joint_logits(reading, self.m3fm.get_text_features(self.generate(reading=reading)))
        return M3FMReading(reading.embeds, logits, reading.modality, reading.refusal, reading.assessments)

    def classify(
        self,
        pixel_values: Tensor,
        study_sizes: Tensor | None = None,
        with_report: bool = False,
        image_info: Tensor | None = None,
    ) -> list[dict[str, float]]:
        """Disease probabilities, one dictionary a study: from the image alone, or joined with its generated report."""
        reading = self.read(pixel_values, study_sizes, image_info)
        return self.scores(self.with_report(reading) if with_report else reading)

    @torch.no_grad()
    def heat_maps(self, pixel_values: Tensor, image_info: Tensor | None = None) -> list[dict[str, Tensor]]:
        """Where each finding's head looked, by image: square maps that sum to 1, over the processed image."""
        images, config = self.read_images(pixel_values, image_info), self.config
        _refuse_unreadable(images)
        turns = [0] * len(pixel_values) if images.corrections is None else images.corrections[:, 0].tolist()
        return [
            {
                name: maps[config.finding_names.index(name)].rot90(turn)
                for name in config.scored(config.modalities[kind])
            }
            for maps, kind, turn in zip(images.attention, images.modality.tolist(), turns, strict=True)
        ]

    def memory(self, embeds: Tensor, modality: Tensor, states: Tensor) -> Tensor:
        """What the decoder reads: an image's or a text's embedding, and the states that the report must express."""
        condition = None
        if self.config.condition_on_findings:
            # A hedged finding is also a stated one, so a decoder that has met no hedge still states it.
            mentions = torch.stack(
                [states == State.ABSENT, states >= State.UNCERTAIN, states == State.UNCERTAIN], -1
            ).flatten(1)
            condition = torch.cat([F.one_hot(modality, len(self.config.modalities)), mentions], 1)
        return self.decoder.memory(embeds, condition)

    def _memory_of(self, reading: M3FMReading) -> Tensor:
        assessments: list[Assessment] = reading.assessments
        if self.config.writes_sentences:
            return report_memory(self, assessments, reading.embeds)
        states = [[own.states.get(name, 0) for name in self.config.finding_names] for own in assessments]
        return self.memory(reading.embeds, reading.modality, reading.modality.new_tensor(states))

    def forward(
        self,
        input_ids: Tensor | None = None,
        pixel_values: Tensor | None = None,
        labels: Tensor | None = None,
        memory: Tensor | None = None,
        cache: Cache | None = None,
        **kwargs: Any,
    ) -> M3FMReportOutput | BaseModelOutputWithPooling:
        """
        Score reports, padded on the right, against their images. `labels` are `input_ids` with -100 as padding.

        Without `input_ids`, it gives the images' tokens, and their embeddings as `pooler_output`.
        """
        if memory is None:
            if pixel_values is None:
                raise ValueError("give pixel_values")
            if input_ids is None:
                tokens = self.m3fm.vision_tokens(pixel_values)
                return BaseModelOutputWithPooling(tokens, self.m3fm.embed_patches(self.m3fm.patches(tokens)))
            images = self._read_in_full(pixel_values, None)
            with torch.no_grad():  # a training image has its report, so it is not refused
                images.refusal = torch.zeros_like(images.refusal)
                assessments = self._assessed(images).assessments
            memory = self._memory_of(M3FMReading(images.embeds, modality=images.modality, assessments=assessments))
        logits = self.decoder(input_ids, memory, cache)
        return M3FMReportOutput(None if labels is None else language_loss(logits, labels), logits, cache)

    @torch.no_grad()
    def generate(
        self,
        pixel_values: Tensor | None = None,
        lang: str | Sequence[str] | None = None,
        *,
        study_sizes: Tensor | Sequence[int] | None = None,
        image_info: Tensor | None = None,
        reading: M3FMReading | None = None,
        memory: Tensor | None = None,
        **kwargs: Any,
    ) -> Any:
        """
        Write a report for each study, from `pixel_values`, or from what `read` or `memory` returned.

        `lang` is one language, or one a row; the default is the model's first. All other arguments are those of
        transformers' `generate`. Each row of the result starts with its language's token.
        """
        if not self.config.languages:
            raise ValueError(SCORES_ONLY)
        if (labels := kwargs.pop("labels", None)) is not None:
            # Seq2SeqTrainer passes its whole batch. Of the true reports, only the language may be read.
            by_token = {token: name for name, token in self.config.lang_token_ids.items()}
            lang = [by_token[token] for token in labels[:, 0].tolist()]
            kwargs = {key: value for key, value in kwargs.items() if key not in ("input_ids", "attention_mask")}
        elif "input_ids" in kwargs:
            raise ValueError("M3FM takes no text prompt: choose the language with `lang`")
        if memory is None:
            if reading is not None:
                reading = self._assessed(reading)
            elif pixel_values is not None:
                reading = self.read(pixel_values, study_sizes, image_info)
            else:
                raise ValueError("give pixel_values, or a reading")
            if self.config.writes_sentences:
                langs = self._row_languages(lang, len(reading.embeds))
                return write_reports(self, reading.assessments, reading.embeds, langs, **kwargs)
            memory = self._memory_of(reading)
        starts = [[self.config.lang_token_id(name)] for name in self._row_languages(lang, len(memory))]
        prompt = torch.tensor(starts, device=self.device)
        return search(self.decoder, prompt, memory, self.generation_config, super().generate, kwargs)

    def _row_languages(self, lang: str | Sequence[str] | None, rows: int) -> list[str]:
        langs = [lang or self.config.languages[0]] if lang is None or isinstance(lang, str) else list(lang)
        if len(langs) not in (1, rows):
            raise ValueError(f"{len(langs)} languages were given for {rows} studies")
        return langs * rows if len(langs) == 1 else langs


def _refuse_unreadable(reading: M3FMReading) -> None:
    if not reading.readable.all():
        rows = (~reading.readable).nonzero()[:, 0]
        raise UnreadableImageError(rows.tolist(), [REFUSALS[cause] for cause in reading.refusal[rows].tolist()])
