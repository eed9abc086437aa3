"""A record as the content of a Basic Diagnostic Imaging Report: template 2000 of DICOM's part 16."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from highdicom import sr
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from ..studies.loading import without_names
from .formats import NOTICE, Record, printable
from .sr_evidence import Evidence

SCHEME = "99M3FM"  # DICOM has no codes for the model's own figures
DCM, HEADINGS = codes.DCM, codes.cid7001
REPORT = Code("18748-4", "LN", "Diagnostic Imaging Report")
SUMMARY = Code("55112-7", "LN", "Summary")
PROBABILITY = Code("PROBABILITY", SCHEME, "Model probability")
MEASUREMENT = Code("MEASUREMENT", SCHEME, "Model measurement")
NO_UNITS = Code("1", "UCUM", "no units")
LANGUAGE_NAMES = {"en": "English", "zh": "Chinese"}
CONTAINS, MODIFIES, CONTEXT = "CONTAINS", "HAS CONCEPT MOD", "HAS OBS CONTEXT"
SECTIONS = re.compile(r"\s*(?:FINDINGS:|影像所见[：:])?(.*?)(?:(?:IMPRESSION:|诊断意见[：:])(.*))?", re.DOTALL)

Images = Mapping[str, Evidence]


def _text(name: Code, value: str, relationship: str = CONTAINS) -> Any:
    return sr.TextContentItem(name, "\r\n".join(map(printable, value.strip().split("\n"))) or "-", relationship)


def _holding(item: Any, children: Sequence[Any]) -> Any:
    item.ContentSequence = sr.ContentSequence(children)
    return item


def _language(lang: str) -> Any:
    code = Code(lang, "RFC5646", LANGUAGE_NAMES.get(lang, lang))
    return sr.CodeContentItem(DCM.LanguageOfContentItemAndDescendants, code, MODIFIES)


def _number(kind: Code, name: str, value: float) -> Any:
    item = sr.NumContentItem(kind, round(value, 4), NO_UNITS, relationship_type=CONTAINS)
    return _holding(item, [_text(DCM.Finding, name, MODIFIES)])


def _image(purpose: Code, image: Evidence, frame: int | None = None) -> Any:
    uids = image.uids["SOPClassUID"], image.uids["SOPInstanceUID"]
    return sr.ImageContentItem(purpose, *uids, frame, relationship_type=CONTAINS)


def _author(model: str, version: str) -> list[Any]:
    """The report's observer is a device."""
    return [
        _text(DCM.AlgorithmName, model, MODIFIES),
        _text(DCM.AlgorithmVersion, version, MODIFIES),
        sr.CodeContentItem(DCM.ObserverType, DCM.Device, CONTEXT),
        sr.UIDRefContentItem(DCM.DeviceObserverUID, generate_uid(entropy_srcs=[model, version]), CONTEXT),
        _text(DCM.DeviceObserverName, model, CONTEXT),
    ]


def _without_paths(record: Record) -> Callable[[str], str]:
    """Paths name local users, and often patients. Where a sentence needs one of the study's, it gets a number."""
    numbers = {path: f"#{number}" for number, path in enumerate(record["files"], 1)}
    paths = "|".join(map(re.escape, sorted(numbers, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w./\\-])({paths})(?![\w/\\-])", re.ASCII)
    return lambda text: pattern.sub(lambda found: numbers[found[0]], text)


def _summary(record: Record) -> Iterator[str]:
    yield NOTICE
    if priority := record.get("priority"):
        yield f"Priority: {priority}. {without_names(record.get('priority_reason') or '')}"
    if record["not_assessed"]:
        yield f"Not assessed: {', '.join(record['not_assessed'])}"
    yield from map(without_names, record["warnings"])


def _key_images(record: Record, images: Images) -> Iterator[Any]:
    views = [*record["key_slices"], *(observation.get("view") for observation in record.get("observations", ()))]
    for name in dict.fromkeys(filter(None, views)):
        path, _, frame = (name, "", "") if name in images else name.removesuffix(")").rpartition(" (frame ")
        if path in images:
            yield _image(DCM.BestIllustrationOfFinding, images[path], int(frame) if frame else None)


def report_content(record: Record, images: Images, model: str, version: str) -> Any:
    """The root of the content tree. It holds no file's name."""
    scrubbed = _without_paths(record)
    findings, impressions = [], []
    for lang, report in record["reports"].items():
        seen, concluded = SECTIONS.fullmatch(report).groups()  # type: ignore[union-attr]
        findings.append(_holding(_text(DCM.Finding, seen), [_language(lang)]))
        if concluded:
            impressions.append(_holding(_text(DCM.Impression, concluded), [_language(lang)]))
    findings += [_number(MEASUREMENT, *pair) for pair in record.get("measurements", {}).items()]
    findings += [_number(PROBABILITY, *pair) for pair in record["findings"].items()]
    sections = (
        (HEADINGS.Summary, [_text(SUMMARY, printable(scrubbed(line))) for line in _summary(record)]),
        (HEADINGS.Findings, findings + [_image(DCM.SourceOfMeasurement, image) for image in images.values()]),
        (HEADINGS.Impressions, impressions),
        (HEADINGS.KeyImages, list(_key_images(record, images))),
    )
    containers = [
        _holding(sr.ContainerContentItem(heading, is_content_continuous=False, relationship_type=CONTAINS), items)
        for heading, items in sections
        if items
    ]
    root = sr.ContainerContentItem(REPORT, is_content_continuous=False, template_id="2000")
    return _holding(root, [_language("en"), *_author(model, version), *containers])
