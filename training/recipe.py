"""A recipe: the YAML file that describes one training run."""

import difflib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

BUILT_IN = Path(__file__).parent / "recipes"
MAX_RECIPE_BYTES = 1 << 20

Share = Annotated[float, Field(ge=0, le=1)]
Modality = Annotated[str, Field(pattern="^(ct|cxr)$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                near = difflib.get_close_matches(str(key).lower(), cls.model_fields, n=1)
                hint = f"did you mean '{near[0]}'?" if near else f"the keys are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key '{key}': {hint}")
        return values


S = TypeVar("S", bound=Section)


class SoftTargets(Section):
    """Probabilities to train on, for the rows that have one of `labelled`, none of `unlabelled`, and all of `where`."""

    targets: dict[str, Share]
    labelled: list[str] = []
    unlabelled: list[str] = []
    where: dict[str, str] = {}


class Source(Section):
    """A manifest, or with `layout` a public data set's folder."""

    path: str = "."
    layout: str | None = None
    options: dict[str, Any] = {}
    modality: Modality | Literal["other"] | None = None
    where: dict[str, str] = {}
    labelled: dict[str, bool] = {}
    views: Literal["first", "all"] = "first"
    drop: list[str] = []
    fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    val_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    assume_absent: list[str] = []
    predates: list[str] = []
    repeat: PositiveFloat = 1.0
    repeat_with: dict[str, PositiveFloat] = {}
    soft_targets: list[SoftTargets] = []


class NewModel(Section):
    preset: Literal["small", "base"] = "small"
    backbone: str | None = None
    backbone_layers: PositiveInt | None = None
    text_encoder: str | None = None
    config: dict[str, Any] = {}


class Text(Section):
    new_tokens: NonNegativeInt = 1740
    min_patients: Annotated[int, Field(ge=2)] = 10
    keep: Literal["verbatim", "all", "assessed", "standard"] = "assessed"


class TrainerStage(Section):
    """What every stage on `Trainer` takes. `trainer` goes to `TrainingArguments` as it is."""

    epochs: PositiveFloat = 1.0
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.05
    patience: PositiveInt | None = None
    trainer: dict[str, Any] = {}


class ImageStage(TrainerStage):
    """A stage that reads images."""

    tuned_blocks: NonNegativeInt | Literal["all"] = 0
    backbone_learning_rate: PositiveFloat = 2e-5
    cached_views: NonNegativeInt = 1


class Classifier(ImageStage):
    stage: Literal["classifier"]
    modalities: dict[Modality, NonNegativeFloat] = {}
    probe_epochs: NonNegativeFloat = 0.0
    box_weight: NonNegativeFloat = 0.2
    lung_weight: NonNegativeFloat = 0.4
    mirror_weight: NonNegativeFloat = 0.0
    layout_views: NonNegativeInt = 1
    cross_fit: Literal["ct"] | None = None
    folds: Annotated[int, Field(ge=2)] = 3


class Encoder(TrainerStage):
    stage: Literal["encoder"]
    backbone_learning_rate: PositiveFloat = 1e-4
    layer_decay: Annotated[float, Field(gt=0, le=1)] = 0.85
    image_size: PositiveInt | None = None
    painted: dict[Modality, Share] = {"ct": 0.5, "cxr": 0.15}
    spoiled: Share = 0.1
    frozen_levels: NonNegativeInt = 0
    ignore_within: Annotated[float, Field(ge=0, lt=0.5)] = 0.0
    emphasis: dict[str, PositiveFloat] = {}
    compile: bool = False


class Calibrate(Section):
    stage: Literal["calibrate"]
    min_specificity: Share | dict[Modality, Share] = 0.8
    min_probability: Share | dict[Modality, Share] = 0.1
    denial_sensitivity: Share = 0.9
    normal_sensitivity: Share = 0.95
    max_denied: Share = 0.5
    series_penalty: NonNegativeFloat | None = None
    sizes: bool = False
    only_validated: bool = True
    refuse: bool = True
    gate_images: PositiveInt = 400


class Recalibrate(Section):
    stage: Literal["recalibrate"]
    sensitivity: Annotated[float, Field(gt=0, le=1)] = 0.9


class Labels(TrainerStage):
    stage: Literal["labels"]
    cached_views: NonNegativeInt = 4
    layout_views: NonNegativeInt = 2
    only_validated: bool = True


class MultiMedCLIP(ImageStage):
    stage: Literal["multimedclip"]
    contrastive_weight: NonNegativeFloat = 1.0
    mse_weight: NonNegativeFloat = 1.0
    findings_weight: NonNegativeFloat = 0.3
    captions: bool = True
    most_captioned: PositiveInt | None = None
    composed: NonNegativeInt = 0
    text_encoder_learning_rate: PositiveFloat | None = None


class Margin(ImageStage):
    stage: Literal["margin"]
    margin: NonNegativeFloat = 12.0
    head: Literal["linear", "patches"] = "linear"


class MultiMedLM(TrainerStage):
    stage: Literal["multimedlm"]
    sentences: bool = False
    decoder: dict[str, Any] = {}
    noise: NonNegativeFloat = 0.1
    input_dropout: Share = 0.1
    swap: Share = 0.0
    composed: NonNegativeInt = 0
    replay: NonNegativeInt = 0
    skip: list[str] = []
    tune_text_encoder: bool = False
    text_encoder_learning_rate: PositiveFloat | None = None

    @model_validator(mode="after")
    def _sizes_a_new_decoder(self) -> Self:
        if self.decoder and not self.sentences:
            raise ValueError("'decoder' gives the size of the new decoder that 'sentences: true' builds")
        return self


class Joint(TrainerStage):
    stage: Literal["joint"]


class FineTune(ImageStage):
    stage: Literal["finetune"]
    languages: list[str] | None = None


Stage = Annotated[
    Encoder | Classifier | Calibrate | Recalibrate | Labels | MultiMedCLIP | Margin | MultiMedLM | FineTune | Joint,
    Field(discriminator="stage"),
]


class Recipe(Section):
    """See docs/training.md for each key."""

    format: Literal[1, 2] = 2
    seed: NonNegativeInt = 0
    init: str | None = None
    model: NewModel = NewModel()
    languages: list[str] = ["en", "zh"]
    findings: dict[Modality, list[str]] = {}
    scores_only: list[str] = ["covid_19"]
    denied: dict[Modality, list[str]] = {}
    not_assessed: dict[Modality, list[str]] = {}
    catalogue: dict[str, dict[str, Any]] = {}
    text: Text = Text()
    template: dict[str, str | dict[Modality, str]] = {}
    sources: Annotated[list[Source], Field(min_length=1)] = [Source()]
    stages: Annotated[list[Stage], Field(min_length=1)]
    encoding: str = "utf-8-sig"
    allow_leak: bool = False

    @property
    def tuned_blocks(self) -> int | Literal["all"]:
        """The most that any stage tunes."""
        counts = [stage.tuned_blocks for stage in self.stages if isinstance(stage, ImageStage)]
        return "all" if "all" in counts else max(map(int, counts), default=0)

    @model_validator(mode="after")
    def _labels_extend_a_model(self) -> Self:
        kinds = [stage.stage for stage in self.stages]
        if "labels" in kinds and (not self.init or {"classifier", "calibrate"} & set(kinds)):
            raise ValueError(
                "a 'labels' stage adds to the model that 'init' names, in place of 'classifier' and 'calibrate'. "
                "The recipe 'classifier' trains a new model"
            )
        return self

    @model_validator(mode="after")
    def _scores_are_trained(self) -> Self:
        if not self.init and not any(isinstance(stage, Classifier | Encoder) for stage in self.stages):
            raise ValueError("a new model needs a 'classifier' stage, or its scores would be random")
        return self

    @model_validator(mode="after")
    def _margin_has_a_space(self) -> Self:
        kinds = [stage.stage for stage in self.stages]
        if "margin" in kinds and not self.init and "multimedlm" not in kinds[: kinds.index("margin")]:
            raise ValueError("a 'margin' stage aligns to a text autoencoder, so a 'multimedlm' stage must come first")
        return self

    @model_validator(mode="after")
    def _calibrated_last(self) -> Self:
        stale = False
        for stage in self.stages:
            stale = not isinstance(stage, Calibrate) and (stale or _changes_scores(stage))
        if stale:
            raise ValueError("a 'calibrate' stage must follow the last one that trains the classifier or the backbone")
        return self

    @model_validator(mode="after")
    def _folds_are_unseen(self) -> Self:
        seeing = [stage for stage in self.stages if _changes_scores(stage)]
        for place, stage in enumerate(seeing, 1):
            if isinstance(stage, Classifier) and (kind := stage.cross_fit):
                earlier = [s.modalities.get(kind, 1) if isinstance(s, Classifier) else 1 for s in seeing[: place - 1]]
                if any(earlier) or place < len(seeing):
                    raise ValueError(
                        f"cross_fit must be the last stage that changes the scores, and the only one to train on {kind}"
                    )
        return self


def _changes_scores(stage: Section) -> bool:
    return isinstance(stage, Classifier) or (isinstance(stage, ImageStage) and stage.tuned_blocks != 0)


def read_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Read a file, or a built-in recipe by name. `overrides` are `--key value` words, such as `--stages.0.epochs 2`."""

    def override(values: dict[str, Any]) -> None:
        if other := values.pop("sources_from", None):
            shared = read_recipe(str(other)).sources
            values["sources"] = [*(own.model_dump(exclude_unset=True) for own in shared), *values.get("sources", [])]
        values.setdefault("sources", [{}])
        words = [part for word in overrides for part in (word.split("=", 1) if word.startswith("--") else [word])]
        if len(words) % 2 or not all(key.startswith("--") for key in words[::2]):
            raise ValueError(f"overrides are '--key value' pairs, not: {' '.join(overrides)}")
        for key, value in zip(words[::2], words[1::2], strict=True):
            _set(values, key[2:].replace("-", "_"), yaml.safe_load(value))

    return read_settings(find_file(name, BUILT_IN, "recipe"), Recipe, override)


def find_file(name: str, built_in: Path, kind: str) -> Path:
    path = Path(name) if Path(name).is_file() else built_in / f"{Path(name).stem}.yaml"
    if not path.is_file() or (path != Path(name) and Path(name).name != name):
        names = ", ".join(sorted(file.stem for file in built_in.glob("*.yaml")))
        raise ValueError(f"{name}: no such {kind} file; the built-in {kind}s are {names}")
    return path


def read_settings(path: Path, kind: type[S], edit: Callable[[dict[str, Any]], None] = lambda _: None) -> S:
    """A YAML file as `kind`, after `edit`. Any fault is one line that names the file."""
    try:
        if path.stat().st_size > MAX_RECIPE_BYTES:
            raise ValueError(f"a {kind.__name__.lower()} may have at most {MAX_RECIPE_BYTES} bytes")
        values = yaml.safe_load(path.read_bytes())
        if not isinstance(values, dict):
            raise ValueError(f"a {kind.__name__.lower()} is a mapping of keys to values")
        edit(values)
        return kind.model_validate(values)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".strip(": ") for fault in error.errors()]
        raise ValueError(f"{path}: {'; '.join(faults).replace('Value error, ', '')}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {' '.join(str(error).split())}") from None


def _set(values: Any, key: str, value: Any) -> None:
    parts: list[Any] = [int(part) if part.isdecimal() else part for part in key.split(".")]
    *parents, last = parts
    try:
        for part in parents:
            values = values[part] if isinstance(values, list) else values.setdefault(part, {})
        values[last] = value
    except (IndexError, TypeError, AttributeError):
        raise ValueError(f"--{key} names nothing in the recipe") from None
