"""What a decoder that writes a whole report at once is told: a state for each finding, and sides as findings."""

from ..configuration_m3fm import SIDES
from ..observations import Observation
from ..states import State
from .study_scores import StudyScores

SIDE_MARGIN = 0.4  # logits: where both lungs are under their threshold, one this near the other is named with it


def report_states(study: StudyScores) -> dict[str, State]:
    """Of the findings that are stated. One is hedged while it is less likely than not, and a qualifier never is."""
    config, chances = study.config, study.probabilities
    thresholds, hedged_below = (table.get(study.modality, {}) for table in (config.thresholds, config.hedged_below))
    certain = {name for name in chances if chances[name] >= hedged_below.get(name, 0.5)} | set(config.qualifiers)
    states = {
        name: State.PRESENT if name in certain else State.UNCERTAIN
        for name, threshold in thresholds.items()
        if chances[name] >= threshold
    }
    for general, particulars in config.implied_by.items():
        if general not in thresholds:
            continue
        lesions = [states[name] for name in particulars if name in states and name not in config.qualifiers]
        if lesions:
            states[general] = max(*lesions, states.get(general, State.UNMENTIONED))
        if general not in states:  # there is nothing for a qualifier to describe
            states = {name: state for name, state in states.items() if name not in particulars}
        elif set(SIDES) <= thresholds.keys() & particulars and (lesions or general in certain):
            states |= {} if states.keys() & SIDES else dict.fromkeys(_likelier_lungs(study), State.PRESENT)
    return states


def _likelier_lungs(study: StudyScores) -> list[str]:
    """A lesion that is more than a vague hedge lies somewhere."""
    logits = {side: study.logits[study.names.index(side)] for side in SIDES}
    return [side for side in SIDES if logits[side] >= max(logits.values()) - SIDE_MARGIN]


def observations_of(states: dict[str, State], study: StudyScores) -> list[Observation]:
    """Such a report names its lungs once, for all lesions together."""
    config = study.config
    lesions = config.lung_findings - {"opacity"}
    lungs = [side.removesuffix("_lung") for side in SIDES if side in states]
    side = "both" if len(lungs) > 1 else next(iter(lungs), None)
    return [
        Observation(
            name,
            "present" if state == State.PRESENT else "possible",
            side if name in config.lung_findings else None,
            view=study.middle_of(int(study.maps[:, study.names.index(name)].max((1, 2)).argmax())),
        )
        for name, state in states.items()
        if name not in (*config.qualifiers, "abnormal") and not (name == "opacity" and lesions & states.keys())
    ]
