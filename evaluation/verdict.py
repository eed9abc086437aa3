"""What the figures mean, in plain words."""

from collections.abc import Iterator, Sequence

from .contests import TRUTHS, Contest, contest, standings
from .matching import SystemOutput
from .metrics.bootstrap import MIN_PATIENTS
from .metrics.classification import known_labels
from .metrics.words import words
from .records import Case
from .summary import Result

CONTROLS = {
    "constant": "the best constant report",
    "nearest": "the nearest training image's report",
    "shuffled": "its own reports on shuffled images",
}
DECISIVE = {
    "finding_accuracy": "balanced accuracy of findings",
    "label_accuracy": "balanced accuracy of labels",
    "bleu4": "BLEU-4",
    "cider": "CIDEr",
}
FEW_PATIENTS, FEW_CASES = 30, 10


def language_name(lang: str) -> str:
    return {"en": "English", "zh": "Chinese"}.get(lang, lang)


def show(name: str, value: float | None) -> str:
    """Percentages with one decimal, counts with none, and shares with three."""
    if value is None:
        return "n/a"
    percent = any(metric in name for metric in ("bleu", "meteor", "rouge", "cider"))
    return f"{value:.{1 if percent else 0 if name in ('positives', 'negatives') else 3}f}"


def verdict(result: Result) -> list[str]:
    """A system beats another on a figure if the 95% interval of their paired difference lies above zero."""
    lines = []
    if refused := max(result["refused"]):
        lines.append(
            f"{refused} of {result['studies']} studies were refused or have no prediction. "
            "They count as empty reports, and as wrong on every finding and label."
        )
    for lang in result["languages"]:
        own, name = result[lang], language_name(lang)
        if own["empty"]:
            lines.append(f"{name}: {own['empty']:.1%} of the reports are empty.")
        usual = result["references"][lang]["commonest"] or 0
        if result["studies"] > 1 and (own["commonest"] or 0) > max(0.5, usual):
            lines.append(f"{name}: the system writes ONE REPORT for {own['commonest']:.0%} of the studies it answers.")
        lines += [f"{name}: {line}" for line in _contests(result, lang)]
    for modality, own in result.get("classification", {}).items():
        if (ends := own.get("intervals", {}).get("mean_auc")) and ends[0] <= 0.5:
            lines.append(f"Scores ({modality}): the mean AUC of {own['mean_auc']:.3f} DOES NOT BEAT chance.")
    return lines


def _contests(result: Result, lang: str) -> Iterator[str]:
    """Findings come first, since word overlap proves little."""
    compared = {"": result["comparison"]} if "comparison" in result else {}
    for key in DECISIVE:
        if strongest := contest(result, lang, key, result["controls"]):
            yield _sentence(strongest, key, f"its strongest control, {CONTROLS[strongest.rival]},")
        if other := contest(result, lang, key, compared):
            yield _sentence(other, key, "the compared system")
        if key in TRUTHS and (failed := [s.finding for s in standings(result, lang, key) if s.outcome == "fails"]):
            yield f"these {TRUTHS[key]} are stated NO BETTER THAN CHANCE: {', '.join(dict.fromkeys(failed))}."


def _sentence(match: Contest, key: str, rival: str) -> str:
    verb = {True: "beats", False: "DOES NOT BEAT", None: "has no interval to show that it beats"}[match.is_won]
    chance = ", within chance" if match.is_won is False and match.ours > match.theirs else ""
    figures = f"{show(key, match.ours)} against {show(key, match.theirs)}{chance}"
    return f"the system {verb} {rival} on {DECISIVE[key]} ({figures})."


def caveats(
    result: Result, cases: Sequence[Case], runs: Sequence[SystemOutput], rivals: Sequence[SystemOutput], embedded: bool
) -> list[str]:
    notes = []
    if result["patients"] < MIN_PATIENTS:
        notes.append(f"There are no intervals: they need {MIN_PATIENTS} patients.")
    elif result["patients"] < FEW_PATIENTS:
        notes.append(f"With {result['patients']} patients, bootstrap intervals tend to be too narrow.")
    for modality, own in result.get("classification", {}).items():
        rare = [name for name, n in own["labels"].items() if 0 < min(n["positives"], n["negatives"]) < FEW_CASES]
        if rare:
            notes.append(
                f"Under {FEW_CASES} studies in one class make intervals too narrow: {', '.join(rare)} ({modality})."
            )
    if unnamed := sum(not case.patient for case in cases):
        notes.append(f"{unnamed} studies name no patient, so each is resampled as a patient of its own.")
    guessed = {p.modality for case, p in zip(cases, runs[0].predictions, strict=True) if case.modality is None}
    if len(guessed - {None}) > 1:
        notes.append("The references name no modality, and the predictions name two. Pooling them flatters a system.")
    if refused := max((sum(p.error is not None for p in run.predictions) for run in rivals), default=0):
        notes.append(f"The compared system refused {refused} studies, which count as wrong.")
    if "nearest" in result["controls"]:
        by = "the model's image embeddings" if embedded else "correlation of 32 × 32 thumbnails"
        notes.append(f"The nearest training image is found by {by}.")
    for lang in result["languages"]:
        unreported = sum(not words(case.report(lang), lang) for case in cases)
        if 0 < unreported < len(cases):
            notes.append(f"{unreported} studies have no {language_name(lang)} reference, so no overlap or findings.")
    return notes


def omissions(result: Result, cases: Sequence[Case], embedded: bool) -> list[str]:
    """The figures that are missing or undefined, each with its cause."""
    lines = [] if embedded else ["The embedding distance and the t-SNE: they need a model (--embed-with MODEL)."]
    for lang in sorted({lang for case in cases for lang in case.reports if case.report(lang)} - {*result["languages"]}):
        lines.append(f"{language_name(lang)}: it has references, but no predictions were scored in it.")
    for lang in result["languages"]:
        own, name = result[lang], language_name(lang)
        if own["bleu4"] is None:
            lines.append(f"{name} overlap and findings: there are no reference reports in this language.")
            continue
        if own["cider"] is None:
            lines.append(f"{name} CIDEr: it is undefined unless the references differ from one another.")
        if "finding_accuracy" not in own:
            lines.append(f"{name} findings and lung overlap: the lexicon does not read this language.")
        elif own["finding_accuracy"] is None:
            lines.append(f"{name} balanced accuracy: no finding is stated in some references and not in others.")
    if not any(case.labels or case.absent for case in cases):
        lines.append("Classification: the references have no labels.")
    causes: dict[str, list[str]] = {}
    for modality, label in known_labels(cases):
        own = result.get("classification", {}).get(modality, {}).get("labels", {}).get(label)
        if own is None:
            causes.setdefault("Classification of {}: the predictions have no score for it.", []).append(label)
        elif own["auc"] is None:
            causes.setdefault("AUC of {}: the references have one class only.", []).append(label)
        elif own["threshold"] is None:
            cause = "Sensitivity and specificity of {}: no threshold in the predictions, and none from a val split."
            causes.setdefault(cause, []).append(label)
    return lines + [cause.format(", ".join(dict.fromkeys(labels))) for cause, labels in causes.items()]
