"""JSON lines in the form that `m3fm report --json` writes."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ..processing.catalogue import label_key, resolve

MAX_REPORT_CHARACTERS = 20_000

Language = Annotated[str, Field(pattern=r"^[a-z]{2,3}([-_][A-Za-z]+)?$")]
Report = Annotated[str, Field(max_length=MAX_REPORT_CHARACTERS)]
Probability = Annotated[float, Field(ge=0, le=1)]


class ReportedStudy(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    input: str
    reports: dict[Language, Report | None] = Field(default_factory=dict)
    findings: dict[str, Probability] = Field(default_factory=dict)
    modality: Literal["cxr", "ct"] | None = None
    error: str | None = None

    def report(self, lang: str) -> str:
        """The report in this language; empty if there is none."""
        return "" if self.error is not None else (self.reports.get(lang) or "").strip()


class Observed(BaseModel):
    """What scoring needs of a record's observation."""

    finding: str = ""
    size_mm: float | None = None


class Prediction(ReportedStudy):
    """What a system made of one study. With `error`, it refused the study."""

    thresholds: dict[str, float] = Field(default_factory=dict)
    not_assessed: list[str] = Field(default_factory=list)
    observations: list[Observed] = Field(default_factory=list)
    measurements: dict[str, float | None] = Field(default_factory=dict)
    names: dict[str, str] = Field(default_factory=dict)

    @field_validator("findings", "thresholds", "names")
    @classmethod
    def _by_the_catalogues_names(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Another system's "Pleural Effusion" is `effusion`. Of two names for a finding, the catalogue's own wins."""
        renamed = {_finding_name(label): value for label, value in values.items()}
        return renamed | {name: values[name] for name in renamed.keys() & values.keys()}


@lru_cache(maxsize=4096)
def _finding_name(label: str) -> str:
    return resolve(label) or label_key(label)


class Case(ReportedStudy):
    """What is true of one study. `labels` are present, `absent` are not, and any other label is unknown."""

    files: list[str] = Field(default_factory=list)
    labels: list[str] = Field(default_factory=list)
    absent: list[str] = Field(default_factory=list)
    patient: str | None = None
    split: str | None = None
    sex: str | None = None
    age: float | None = None

    def has_truth(self) -> bool:
        return bool(self.labels or self.absent) or any(map(self.report, self.reports))


R = TypeVar("R", bound=ReportedStudy)


def read_records(path: Path, kind: type[R]) -> list[R]:
    records = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if text := line.decode("utf-8-sig").strip():
                    records.append(kind.model_validate_json(text))
            except UnicodeDecodeError:
                raise ValueError(f"{path}, line {number}: not UTF-8; save the file as UTF-8") from None
            except ValidationError as error:
                raise ValueError(
                    f"{path}, line {number}: {first_fault(error)}. "
                    'Each line is one object, such as {"input": "a.png", "reports": {"en": "..."}}'
                ) from None
    if not records:
        raise ValueError(f"{path} is empty")
    return records


def first_fault(error: ValidationError) -> str:
    """The field and its fault, without the value, which may be a patient's report."""
    fault = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
