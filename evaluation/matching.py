"""Pairing a system's predictions with the references."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .records import Case, Prediction, read_records
from .references import References


@dataclass
class SystemOutput:
    """One system, with one seed: a prediction for each scored case, in order, and any for validation cases."""

    predictions: list[Prediction]
    validation: list[tuple[Case, Prediction]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_run(path: Path, references: References, allow_unmatched: bool = False) -> SystemOutput:
    cases = [*references.cases, *references.unscored]
    found, strays, loose = _pair(path, cases)
    missing = [case.input for place, case in enumerate(references.cases) if place not in found]
    faults = []
    if missing:
        where = "" if references.split in (None, "all") else f" in the {references.split} split (see --split)"
        faults.append(f"{len(missing)} of {len(references.cases)} studies{where} have no prediction{_such_as(missing)}")
    if strays:
        faults.append(f"{len(strays)} predictions match no study{_such_as(strays)}")
    none = len(missing) == len(references.cases)
    if none or (faults and not allow_unmatched):
        advice = "" if none else ". With --allow-unmatched, a study without a prediction counts as refused"
        raise ValueError(f"{path}: ids do not match the references: {'; '.join(faults)}{advice}")

    notes = [f"{path.name}: {len(strays)} predictions match no study and are ignored."] if strays else []
    if loose:
        notes.append(f"{path.name}: {loose} predictions name another folder than their study, and match by file name.")
    validation = {id(case) for case in references.validation}
    return SystemOutput(
        [
            found.get(i) or Prediction(input=case.input, error="no prediction")
            for i, case in enumerate(references.cases)
        ],
        [(cases[place], prediction) for place, prediction in found.items() if id(cases[place]) in validation],
        notes,
    )


def _pair(path: Path, cases: Sequence[Case]) -> tuple[dict[int, Prediction], list[str], int]:
    """A prediction belongs to the one study whose path has the longest ending in common with its `input`.

    Returns the predictions by their studies' places, the ids that fit no single study, and how many fit by name alone.
    """
    whole: dict[str, int] = {}
    endings: dict[str, set[int]] = defaultdict(set)
    for place, case in enumerate(cases):
        whole.setdefault(case.input, place)
        for name in (case.input, *case.files):
            for ending in _endings(name):
                endings[ending].add(place)

    found: dict[int, Prediction] = {}
    strays, loose = [], 0
    for prediction in read_records(path, Prediction):
        own = _endings(prediction.input)
        shared = next((ending for ending in own if ending in endings), None)
        places = {whole[prediction.input]} if prediction.input in whole else endings[shared] if shared else set()
        if len(places) != 1:
            strays.append(prediction.input + (f" (which fits {len(places)} studies)" if places else ""))
            continue
        (place,) = places
        if place in found:
            raise ValueError(
                f"{path} has two predictions for {cases[place].input}: {found[place].input} and {prediction.input}"
            )
        found[place] = prediction
        loose += shared not in (*own[:1], *_endings(cases[place].input)[:1])
    return found, strays, loose


def _endings(name: str) -> list[str]:
    """`a/b/c`, `b/c`, `c`."""
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _such_as(names: Sequence[str]) -> str:
    return f", such as {', '.join(names[:2])}"
