"""The page's first screen: does the system beat its strongest control on findings, and on which does it fail?"""

from typing import Any

from ...processing.catalogue import built_in, display_name
from ..contests import TRUTHS, Standing, contest, standings
from ..summary import Result
from ..verdict import CONTROLS, FEW_CASES, language_name

AGAINST = {"finding_accuracy": "the reference reports", "label_accuracy": "the labels"}
OUTCOMES = ("fails", "passes", "not_assessed", "untested")


def answers(result: Result) -> list[dict[str, Any]]:
    """One for each language, against the reference reports if they state findings, and otherwise against the labels."""
    found = []
    for lang in result["languages"]:
        if key := next((key for key in TRUTHS if result[lang].get(key) is not None), None):
            against, each = contest(result, lang, key, result["controls"]), standings(result, lang, key)
            several = len({one.modality for one in each}) > 1
            found.append(
                {
                    "language": language_name(lang),
                    "truth": AGAINST[key],
                    "value": result[lang][key],
                    "interval": result[lang].get("intervals", {}).get(key),
                    "contest": against,
                    "control": against and CONTROLS[against.rival],
                    **{name: [_row(one, several) for one in each if one.outcome == name] for name in OUTCOMES},
                }
            )
    return found


def _row(standing: Standing, name_modality: bool) -> dict[str, Any]:
    figures = standing.figures
    cases = round(figures["positives"])
    return {
        "name": display_name(built_in(), standing.finding, "en") + f" ({standing.modality})" * name_modality,
        "value": figures["balanced_accuracy"],
        "interval": figures.get("intervals", {}).get("balanced_accuracy"),
        "cases": cases,
        "found": round(cases * (figures["recall"] or 0)),
        "few": cases < FEW_CASES,
    }
