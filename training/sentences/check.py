"""Read what a sentence decoder writes with the lexicon, which has no part in choosing it."""

import random
from collections.abc import Iterable, Iterator, Sequence

import torch

from ...configuration_m3fm import M3FMConfig
from ...generation.grammar import Phrase
from ...generation.report_writer import Request, compose_reports, grammar_of, write_sentences
from ...generation.statements import ABSENT, POSSIBLE, SHADOW, Statement
from ...modeling_m3fm import M3FMForReportGeneration
from ...observations import CERTAINTIES, SIDES, ZONES, Assessment, Observation
from ...processing.catalogue import LESIONS, built_in, implied
from ...processing.lexicon import FINDINGS, LANGUAGES, State, read_findings
from .wording import QUALIFIERS, taught_findings

STATES = {"present": State.PRESENT, POSSIBLE: State.UNCERTAIN, ABSENT: State.ABSENT}
LUNGS = {"left": {"left_lung"}, "right": {"right_lung"}, "both": {"left_lung", "right_lung"}}
SAMPLE_VALUES = {"name": "XYZ", "size": "14", "ratio": "0.50", "involvement": "12"}
CHUNK = 512


def with_sample_values(text: str) -> str:
    for slot, value in SAMPLE_VALUES.items():
        text = text.replace(f"{{{slot}}}", value)
    return text


def _described(name: str) -> bool:
    return built_in().get(name, {}).get("kind") in ("site", "qualifier")


def misreading(statement: Statement, text: str, lang: str) -> str | None:
    """How the lexicon's reading of a sentence differs from its statement. It reads lobes, so a zone may go unread."""
    name, parts, state = statement.finding, statement.parts, STATES[statement.certainty]
    meant = {name: state} if name in FINDINGS else {}
    if name and state > State.ABSENT:
        meant |= {general: state for general in implied(name) if general in FINDINGS}
    if SHADOW in parts:
        meant["opacity"] = State.PRESENT
    read = read_findings(with_sample_values(text), lang)
    said = {own: found for own, found in read.items() if not _described(own)}
    if said != meant:
        return f"reads as {_listed(said)}, not {_listed(meant)}"
    details = {own for own in read if _described(own)}
    required = {lung for side in parts.intersection(SIDES) for lung in LUNGS[side]} | parts.intersection(
        QUALIFIERS["ct"]
    )
    allowed = required | {f"{zone}_lobe" for zone in parts.intersection(ZONES)}
    if wrong := (details - allowed) | (required - details if name in LESIONS else set()):
        return f"differs on {', '.join(sorted(wrong))}"
    return None


def _listed(states: dict[str, State]) -> str:
    return ", ".join(f"{name} {state.name.lower()}" for name, state in states.items()) or "nothing"


def greedy_phrases(
    model: M3FMForReportGeneration, statements: Sequence[Statement], lang: str
) -> Iterator[list[Phrase]]:
    """The phrases that the model writes for each statement."""
    no_image = torch.zeros(1, model.config.projection_dim, device=model.device)
    for start in range(0, len(statements), CHUNK):
        requests = [Request(statement, lang) for statement in statements[start : start + CHUNK]]
        yield from (wordings[0] for wordings in write_sentences(model, requests, no_image))


def sentence_faults(model: M3FMForReportGeneration, statements: Sequence[Statement], lang: str) -> Iterator[str]:
    """Every statement must have a sentence. In a language that the lexicon reads, it must be read as that statement."""
    grammar = grammar_of(model.config, lang)
    if lang not in LANGUAGES:
        lacking = (statement for statement in statements if not grammar.nearest(statement))
        yield from (f"no {lang} sentence says: {' '.join(sorted(own.conditions))}" for own in lacking)
        return
    for statement, phrases in zip(statements, greedy_phrases(model, statements, lang), strict=True):
        text = "".join(phrase.text for phrase in phrases)
        if fault := misreading(statement, text, lang):
            yield f"{text!r} {fault}"


def random_assessments(config: M3FMConfig, count: int, seed: int) -> list[Assessment]:
    """Of the model's built-in findings: a few observed, and some of the rest ruled out."""
    rng, taught, assessments = random.Random(seed), taught_findings(config), []
    for modality in rng.choices(config.modalities, k=count):
        names = taught[modality]
        observed = rng.sample(names, min(rng.randint(0, 4), len(names)))
        observations = tuple(_random_observation(name, modality, rng) for name in observed)
        general = ["opacity"] * any(name in LESIONS for name in observed)
        ruled_out = tuple(name for name in names if name not in observed + general and rng.random() < 0.25)
        priority = "abnormal" if observed else rng.choice(["normal", "review"])
        measurements = {"lung_involvement": rng.random()} if modality == "ct" else {}
        if modality == "cxr" and rng.random() < 0.5:
            measurements["cardiothoracic_ratio"] = 0.58 if "cardiomegaly" in observed else 0.45
        assessments.append(Assessment(modality, priority, observations, ruled_out, measurements))
    return assessments


def _random_observation(name: str, modality: str, rng: random.Random) -> Observation:
    in_lung = name in LESIONS
    return Observation(
        name,
        rng.choice(CERTAINTIES),
        side=rng.choice([None, *SIDES]) if built_in()[name]["sided"] else None,
        zone=rng.choice([None, *ZONES]) if in_lung else None,
        size_mm=rng.choice([None, rng.randint(3, 90)]) if name in ("nodule", "mass") else None,
        qualifiers=tuple(own for own in QUALIFIERS[modality] if in_lung and rng.random() < 0.3),
        definite_shadow=in_lung and name != "opacity" and rng.random() < 0.3,
    )


def report_fault(assessment: Assessment, text: str, lang: str) -> str | None:
    """Whether a report is broken, or states, hedges or denies other findings than its assessment."""
    if "\ufffd" in text:
        return "has a broken character"
    if lang not in LANGUAGES:
        return None
    meant = dict.fromkeys(assessment.ruled_out, State.ABSENT)
    for seen in assessment.observations:
        for name in (seen.finding, *implied(seen.finding)):
            state = State.PRESENT if name == "opacity" and seen.definite_shadow else STATES[seen.certainty]
            meant[name] = max(state, meant.get(name, state))
    meant = {name: state for name, state in meant.items() if name in FINDINGS}
    said = {name: state for name, state in read_findings(text, lang).items() if not _described(name)}
    return None if said == meant else f"reads as {_listed(said)}, not {_listed(meant)}"


def report_faults(model: M3FMForReportGeneration, assessments: Sequence[Assessment], lang: str) -> Iterator[str]:
    """The sentences of whole reports are read together. A template's own text is checked before training."""
    no_images = torch.zeros(len(assessments), model.config.projection_dim, device=model.device)
    reports = compose_reports(model, assessments, no_images, [lang] * len(assessments))
    for assessment, report in zip(assessments, reports, strict=True):
        text = model.config.sentences["languages"][lang]["separator"].join(own["text"] for own in report.sentences)
        if fault := report_fault(assessment, text, lang):
            yield f"{text!r} {fault}"


def refuse(faults: Iterable[str], what: str) -> None:
    if found := list(faults):
        examples = "".join(f"\n  {fault}" for fault in found[:: max(len(found) // 5, 1)][:5])
        raise ValueError(f"the trained decoder fails its check on {len(found)} {what}, so no model is saved:{examples}")
