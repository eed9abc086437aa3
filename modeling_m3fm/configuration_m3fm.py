"""Configuration of M3FM (Liu et al., npj Digital Medicine 2025, doi 10.1038/s41746-024-01339-7)."""

from dataclasses import field
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

CHECKPOINT_FORMAT = 2
SIDES = ("left_lung", "right_lung")

PAPER_TEXT_ENCODER = {"num_hidden_layers": 6, "vocab_size": 8000, "max_position_embeddings": 256}
PRESETS: dict[str, dict[str, Any]] = {
    "base": {},
    "small": {
        "vision_config": {"model_type": "dinov2", "hidden_size": 384, "num_attention_heads": 6, "image_size": 518},
        "text_encoder_config": PAPER_TEXT_ENCODER
        | {
            "hidden_size": 192,
            "num_hidden_layers": 2,
            "num_attention_heads": 4,
            "intermediate_size": 512,
            "attention_probs_dropout_prob": 0.0,
        },
        "decoder": {"hidden_size": 192, "num_attention_heads": 4, "intermediate_size": 768, "dropout": 0.0},
        "projection_dim": 128,
        "head_size": 128,
    },
}


class M3FMDecoderConfig(PreTrainedConfig):
    """Size of the report decoder. The defaults are the paper's: BERT-base width and three layers."""

    model_type = "m3fm_decoder"
    base_config_key = "decoder"

    vocab_size: int = 8000
    hidden_size: int = 768
    num_hidden_layers: int = 3
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    max_position_embeddings: int = 256
    dropout: float = 0.1


class M3FMConfig(PreTrainedConfig):
    """
    The defaults are the paper's size, and need no download.

    Args:
        vision_config: Any ViT-family or `timm_wrapper` configuration. Default: ViT-B/16.
        text_encoder_config: Any BERT-like encoder's configuration. Default: six layers of BERT-base.
        decoder: An `M3FMDecoderConfig`.
        image_size: Side of the square input, in pixels.
        projection_dim: Width of the space that images and texts share.
        head_size: Width of the heads that read the image's patches.
        lang_token_ids: The token that starts a report, by language.
        machine_translated: The languages that were learnt from machine translations.
        findings: What the model scores, by modality, in the order in which a report names them.
        thresholds: By modality, the probability at which a report states a finding. It is silent on the others.
        hedged_below: By modality, the probability up to which a stated finding is hedged, where that is not 0.5.
        ruled_out_below: By modality, the probability under which a finding is ruled out. Under that of `abnormal`, a
            study is called normal.
        unvalidated: By modality, the findings whose scores were not shown to beat chance, and are not given out.
        attributes: By modality and finding, which of `side`, `zone` and `size` were validated, and so are reported.
        measured: By modality, the measurements that were validated.
        trait_limits: The logit from which a picture has a trait, such as `mirrored`. Default: 0.
        denied: By modality, the findings that a report denies when they are ruled out.
        not_assessed: By modality, what a reader might expect the report to cover, but it does not.
        implied_by: A general finding, and the particular ones that cannot be stated without it.
        qualifiers: Findings that only describe another, such as its side. They are stated or not, never hedged.
        condition_on_findings: Whether the decoder is told the findings. If not, it has the embedding alone.
        locates_findings: Whether the model outlines lungs, heart and lesions, and checks how a picture is presented.
        writes_sentences: Whether the decoder writes one sentence an observation, and not a whole report at once.
        sentences: What such a decoder may write, and the report's headings. Training sets it.
        catalogue: This model's copy of the findings catalogue: names, kinds and sides, by finding.
        refusal_distances: By modality, how far from the training images one may lie. Empty: nothing is refused.
        refusal_logit: The least evidence for a modality that an image must show.
        series_penalty: Logits that a series gives up for each e-fold of chances to show a finding.

    Example:

    ```python
    >>> from m3fm import M3FMConfig
    >>> M3FMConfig.from_preset("small").languages
    ['en', 'zh']

    ```
    """

    model_type = "m3fm"
    sub_configs_defaults: ClassVar[dict[str, SubConfigSpec]] = {
        "vision_config": SubConfigSpec(config_class=AutoConfig, model_type="vit"),
        "text_encoder_config": SubConfigSpec(
            config_class=AutoConfig, model_type="bert", init_kwargs=PAPER_TEXT_ENCODER
        ),
        "decoder": SubConfigSpec(config_class=M3FMDecoderConfig),
    }

    vision_config: Any = None
    text_encoder_config: Any = None
    decoder: Any = None
    image_size: int = 224
    projection_dim: int = 512
    head_size: int = 256
    lang_token_ids: dict[str, int] = field(default_factory=lambda: {"en": 2, "zh": 3})
    machine_translated: list[str] = field(default_factory=list)
    findings: dict[str, list[str]] = field(
        default_factory=lambda: {"ct": ["covid_19"], "cxr": ["covid_19", "tuberculosis"]}
    )
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)
    hedged_below: dict[str, dict[str, float]] = field(default_factory=dict)
    ruled_out_below: dict[str, dict[str, float]] = field(default_factory=dict)
    unvalidated: dict[str, list[str]] = field(default_factory=dict)
    attributes: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    measured: dict[str, list[str]] = field(default_factory=dict)
    trait_limits: dict[str, float] = field(default_factory=dict)
    denied: dict[str, list[str]] = field(default_factory=dict)
    not_assessed: dict[str, list[str]] = field(default_factory=dict)
    implied_by: dict[str, list[str]] = field(default_factory=dict)
    qualifiers: list[str] = field(default_factory=list)
    condition_on_findings: bool = True
    locates_findings: bool = False
    writes_sentences: bool = False
    sentences: dict[str, Any] = field(default_factory=dict)
    catalogue: dict[str, dict[str, Any]] = field(default_factory=dict)
    refusal_distances: dict[str, float] = field(default_factory=dict)
    refusal_logit: float = 0.0
    series_penalty: float = 0.25
    pad_token_id: int = 0
    eos_token_id: int = 1
    initializer_range: float = 0.02
    checkpoint_format: int = CHECKPOINT_FORMAT

    def __post_init__(self, **kwargs: Any) -> None:
        if self.checkpoint_format > CHECKPOINT_FORMAT:
            raise ValueError(
                f"this checkpoint has format {self.checkpoint_format}, and this version of m3fm reads formats up to "
                f"{CHECKPOINT_FORMAT}: upgrade m3fm"
            )
        if self.checkpoint_format == 1:  # which denied a finding wherever it was under its threshold
            self.ruled_out_below = {
                kind: {name: limit for name, limit in limits.items() if name in self.denied.get(kind, ())}
                for kind, limits in self.thresholds.items()
            }
            self.checkpoint_format = 2
        super().__post_init__(**kwargs)

    @classmethod
    def from_preset(cls, name: str, **overrides: Any) -> "M3FMConfig":
        """`base` is the paper's size; `small` is the default checkpoint's. A dictionary is merged into the preset's."""
        if name not in PRESETS:
            raise ValueError(f"unknown preset {name!r}: choose from {', '.join(PRESETS)}")
        preset = PRESETS[name]
        merged = {key: preset.get(key, {}) | new if isinstance(new, dict) else new for key, new in overrides.items()}
        return cls(**preset | merged)

    @property
    def languages(self) -> list[str]:
        return sorted(self.lang_token_ids, key=self.lang_token_ids.__getitem__)

    @property
    def modalities(self) -> list[str]:
        """In the order of the `modality` indices."""
        return sorted(self.findings)

    @property
    def finding_names(self) -> list[str]:
        """The findings of all modalities, in the order of the columns of logits, probabilities and states."""
        return sorted({name for names in self.findings.values() for name in names})

    @property
    def lung_findings(self) -> set[str]:
        """`opacity`, and each finding that is one."""
        return {"opacity", *self.implied_by.get("opacity", ())} - set(self.qualifiers)

    def scored(self, modality: str) -> list[str]:
        """The findings whose probabilities are given out. Observations carry their own sides and qualifiers."""
        hidden = [*self.unvalidated.get(modality, ()), *(self.qualifiers if self.writes_sentences else ())]
        return [name for name in self.findings[modality] if name not in hidden]

    def lang_token_id(self, lang: str) -> int:
        if lang not in self.lang_token_ids:
            raise ValueError(f"unknown language {lang!r}: this model writes {', '.join(self.languages)}")
        return self.lang_token_ids[lang]
