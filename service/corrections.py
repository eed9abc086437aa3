"""What a reader has changed in a draft. The model's own record is never altered."""

from collections.abc import Collection
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from ..inference.outputs.formats import Record
from ..processing.catalogue import Catalogue
from ..processing.messages import Message
from .faults import RefusedError

MAX_REPORT = 20_000  # characters, as `m3fm evaluate` allows
CORRECTABLE = ("pattern", "diagnosis", "other")  # the catalogue's kinds that a reader ticks; not summaries or sites
UNKNOWN = Message("The edit names a language or a finding that the model lacks.", "修改涉及模型没有的语言或征象。")


class Correction(BaseModel):
    reports: dict[str, str] = Field(default={}, description="The edited reports, by language")
    findings: dict[str, bool] = Field(default={}, description="Findings that were added (true) or taken out (false)")
    outdated: list[str] = Field(default=[], description="Languages whose report may not agree with the latest change")
    reviewed: bool = Field(default=False, description="A reader has been through the findings and the reports")
    view: str | None = Field(default=None, description="The image that was on screen at the review")
    redrafted: bool = Field(default=False, description="The study was drafted again after it was edited or reviewed")


class Edit(BaseModel):
    """Changes to a correction. What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    version: int = Field(description="The study's `version` when it was read")
    editor: str | None = Field(
        default=None, max_length=64, description="With one name, edits may follow on from each other"
    )
    reports: dict[str, Annotated[str, StringConstraints(max_length=MAX_REPORT)]] = {}
    findings: dict[str, bool] = {}
    agrees: list[str] = Field(default=[], description="Languages that are no longer outdated")
    reviewed: bool | None = None
    view: str | None = Field(default=None, max_length=1000)


def is_correctable(catalogue: Catalogue, finding: str) -> bool:
    return catalogue.get(finding, {}).get("kind", "other") in CORRECTABLE


def stated(record: Record) -> set[str]:
    return {observation["finding"] for observation in record["observations"]}


def apply(edit: Edit, old: Correction, record: Record, known_findings: Collection[str]) -> Correction:
    """
    Editing a current report outdates the other languages, and changing a finding outdates those that are not edited.
    A report stays outdated until a reader says that it agrees, or until all changes are undone.
    """
    drafts = record["reports"]
    if not {*edit.reports, *edit.agrees} <= drafts.keys() or not edit.findings.keys() <= {*known_findings}:
        raise RefusedError(422, UNKNOWN)
    reports = {lang: text for lang, text in (old.reports | edit.reports).items() if text != drafts.get(lang)}
    findings = {
        name: is_on for name, is_on in (old.findings | edit.findings).items() if is_on != (name in stated(record))
    }

    outdated = set(old.outdated)
    changed = {lang for lang in drafts if reports.get(lang) != old.reports.get(lang)}
    if changed - outdated:
        outdated |= drafts.keys() - changed
    if findings != old.findings:
        outdated |= drafts.keys() - reports.keys()
    outdated = outdated - {*edit.agrees} if reports or findings else set()

    is_same = not changed and findings == old.findings
    reviewed = old.reviewed and is_same if edit.reviewed is None else edit.reviewed
    return Correction(
        reports=reports,
        findings=findings,
        outdated=sorted(outdated),
        reviewed=reviewed,
        view=(edit.view or old.view) if reviewed else None,
        redrafted=old.redrafted and not reviewed,
    )


def after_new_draft(old: Correction, record: Record) -> Correction:
    """Edits are kept, but were made on fewer images, so nothing that was changed or reviewed counts as current."""
    if old == Correction():
        return old
    outdated = sorted(record.get("reports", ())) if old.reports or old.findings else []
    return Correction(reports=old.reports, findings=old.findings, outdated=outdated, redrafted=True)
