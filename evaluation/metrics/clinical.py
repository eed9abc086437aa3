"""Whether reports state the right findings, as the lexicon reads them.

A finding is *stated* if it is present or uncertain. Each modality has its own columns, so that telling a CT from
a radiograph earns nothing. A refused study is wrong on every finding.
"""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from ...processing.catalogue import Catalogue, built_in, entry_for
from ...processing.lexicon import FINDINGS, QUALIFIERS, State, read_findings
from ..records import Case, Prediction, ReportedStudy
from .bootstrap import Figures, Tally, defined_mean, ratio
from .classification import UNSPECIFIED, known_labels

SITES = {"side": ("left_lung", "right_lung"), "lobe": ("upper_lobe", "middle_lobe", "lower_lobe")}
NEVER_STATED = ("covid_19",)  # a diagnosis, which a report on an image rightly leaves out

Name = tuple[str, str]  # modality, finding


@lru_cache(maxsize=1 << 17)
def _states(text: str, lang: str) -> bytes:
    found = read_findings(text, lang)
    return bytes(found.get(name, State.UNMENTIONED) for name in FINDINGS)


def states(records: Sequence[ReportedStudy], lang: str) -> np.ndarray:
    """[n, FINDINGS]: the `State` of each finding in each report."""
    packed = b"".join(_states(record.report(lang), lang) for record in records)
    return np.frombuffer(packed, np.uint8).reshape(len(records), len(FINDINGS))


def stated(records: Sequence[ReportedStudy], lang: str) -> np.ndarray:
    return states(records, lang) >= State.UNCERTAIN


def finding_tallies(
    rows: np.ndarray, cases: Sequence[Case], predictions: Sequence[Prediction], lang: str
) -> list[Tally]:
    """The predictions' findings against those of the reference reports."""
    true_state, said_state = states(cases, lang), states(predictions, lang)
    truth, said = true_state >= State.UNCERTAIN, said_state >= State.UNCERTAIN
    refused = np.array([prediction.error is not None for prediction in predictions])
    modality = np.array([case.modality or UNSPECIFIED for case in cases])
    columns = {}
    for kind in sorted(set(modality.tolist())):
        own = modality == kind
        for i in np.flatnonzero((truth | said)[own].any(axis=0)):
            columns[kind, FINDINGS[i]] = _outcomes(truth[:, i], said[:, i], refused) & own[:, None]
    deniable = ~np.isin(FINDINGS, QUALIFIERS)
    both = (true_state > State.UNMENTIONED) & (said_state > State.UNMENTIONED) & deniable
    counts = [both & (true_state == said_state), both, truth & (said_state == State.ABSENT), truth & deniable]
    certainty = Tally(rows, np.column_stack([count.sum(axis=1) for count in counts]), _certainty)
    return [_outcome_tally("finding", rows, columns), certainty]


def label_tallies(
    cases: Sequence[Case], predictions: Sequence[Prediction], lang: str, catalogue: Catalogue | None = None
) -> list[Tally]:
    """The predictions' findings against the cases' labels, for those that the lexicon or the system knows."""
    labels = known_labels(cases)
    taught = _taught_findings({label for _, label in labels}, predictions, catalogue or {})
    names = [*FINDINGS, *taught]
    known = {name: truth for name, truth in labels.items() if name[1] in names and name[1] not in NEVER_STATED}
    if not known:
        return []
    said = stated(predictions, lang)
    if taught:
        readings = [read_findings(prediction.report(lang), lang, taught) for prediction in predictions]
        said = np.array([[found.get(name, 0) >= State.UNCERTAIN for name in names] for found in readings])
    refused = np.array([prediction.error is not None for prediction in predictions])
    columns = {}
    for name, truth in known.items():
        rows = list(truth)
        columns[name] = np.zeros((len(cases), 4), dtype=bool)
        columns[name][rows] = _outcomes(np.array(list(truth.values())), said[rows, names.index(name[1])], refused[rows])
    return [_outcome_tally("label", np.arange(len(cases)), columns)]


def _taught_findings(labels: set[str], predictions: Sequence[Prediction], catalogue: Catalogue) -> Catalogue:
    """Entries for the user's own labels that the system scores, with the names that its records give them."""
    scored = {label for prediction in predictions for label in prediction.findings}
    taught = {}
    for label in sorted(filter(None, labels & scored - built_in().keys())):
        entry = catalogue.get(label) or entry_for(label)[1]
        shown = sorted({prediction.names[label] for prediction in predictions if label in prediction.names})
        taught[label] = entry | {"names": entry["names"] | {"shown": shown}}
    return taught


def _outcomes(truth: np.ndarray, said: np.ndarray, refused: np.ndarray) -> np.ndarray:
    """[n, 4]: hit, miss, false alarm, right silence."""
    said = np.where(refused, ~truth, said)
    return np.column_stack([truth & said, truth & ~said, ~truth & said, ~truth & ~said])


def _outcome_tally(kind: str, rows: np.ndarray, columns: dict[Name, np.ndarray]) -> Tally:
    stats = np.hstack([np.zeros((len(rows), 0), dtype=bool), *columns.values()])
    return Tally(rows, stats, partial(_accuracy, kind, list(columns)))


def _accuracy(kind: str, names: list[Name], totals: np.ndarray) -> Figures:
    outcomes = totals.reshape(len(totals), len(names), 4)
    each, pooled = _rates(outcomes), _rates(outcomes.sum(axis=1))
    positives = outcomes[..., :2].sum(axis=-1)
    figures: Figures = {
        (f"{kind}_accuracy",): defined_mean(each["balanced_accuracy"]),
        (f"{kind}_macro_f1",): defined_mean(np.where(positives > 0, each["f1"], np.nan)),
        **{(f"{kind}_{rate}",): pooled[rate] for rate in ("precision", "recall", "f1")},
    }
    if kind == "finding":
        for site, members in SITES.items():
            chosen = [i for i, (_, finding) in enumerate(names) if finding in members]
            figures[f"{site}_accuracy",] = defined_mean(each["balanced_accuracy"][:, chosen])
    for i, name in enumerate(names):
        figures[f"{kind}s", *name, "positives"] = positives[:1, i]
        figures |= {(f"{kind}s", *name, rate): draws[:, i] for rate, draws in each.items()}
    return figures


def _rates(outcomes: np.ndarray) -> dict[str, np.ndarray]:
    hits, misses, alarms, silences = np.moveaxis(outcomes, -1, 0)
    recall = ratio(hits, hits + misses)
    return {
        "precision": ratio(hits, hits + alarms),
        "recall": recall,
        "f1": ratio(2 * hits, 2 * hits + misses + alarms),
        "balanced_accuracy": (recall + ratio(silences, silences + alarms)) / 2,
    }


def _certainty(totals: np.ndarray) -> Figures:
    agreed, mentioned, denied, true = totals.T
    return {("certainty_agreement",): ratio(agreed, mentioned), ("false_denials",): ratio(denied, true)}
