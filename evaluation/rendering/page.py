"""One self-contained HTML page. It holds patients' images and reports."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from ...processing.lexicon import FINDINGS, LANGUAGES
from ..assessment import Assessment
from ..images import first_picture
from ..metrics.clinical import NEVER_STATED, stated
from ..metrics.overlap import rouge_l
from ..records import Case
from ..summary import Result
from ..verdict import language_name
from .answers import answers
from .plots import curves, embedding_map
from .tables import headline, tables

WORST_CASES = 12
PICTURE_SIDE = 320


def render_page(assessment: Assessment, result: Result, system: str, data: str) -> str:
    """`system` and `data` name them. With several seeds, the curves and the worst cases are those of the first."""
    plots = list(curves(assessment.columns[0]))
    if assessment.space:
        plots += embedding_map(assessment.space, assessment.cases, assessment.seed)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_name("page.html.jinja").read_text("utf-8"))
    return template.render(
        result=result,
        system=system,
        data=data,
        answers=answers(result),
        headline=headline(result),
        tables=list(tables(result)),
        plots=[(caption, _data_url("svg+xml", svg)) for caption, svg in plots],
        cases=worst_cases(assessment),
        language_name=language_name,
    )


def worst_cases(assessment: Assessment) -> list[dict[str, Any]]:
    """Those with the most findings missed or added, against reports and labels; then those with the lowest ROUGE-L."""
    cases, predictions = assessment.cases, assessment.runs[0].predictions
    missed, added = _mistakes(assessment)
    errors, badness = (missed | added).sum(axis=1), np.zeros(len(cases))
    for scorer in assessment.scorers:
        badness[scorer.rows] += [1 - rouge_l(*pair) for pair in scorer.pairs(predictions)[""]]
    return [
        {
            "truth": cases[row],
            "prediction": predictions[row],
            "image": _thumbnail(cases[row]),
            "missed": [FINDINGS[i] for i in np.flatnonzero(missed[row])],
            "added": [FINDINGS[i] for i in np.flatnonzero(added[row])],
        }
        for row in np.lexsort([-badness, -errors])[:WORST_CASES]
        if errors[row] or badness[row]
    ]


def _mistakes(assessment: Assessment) -> tuple[np.ndarray, np.ndarray]:
    """[cases, findings]: missed, and added, in any language. The truth is a case's report, or else its labels."""
    cases = assessment.cases
    missed, added = np.zeros((2, len(cases), len(FINDINGS)), dtype=bool)
    for scorer in assessment.scorers:
        if scorer.lang in LANGUAGES:
            present = np.array([np.isin(FINDINGS, case.labels) for case in cases]) & ~np.isin(FINDINGS, NEVER_STATED)
            absent = np.array([np.isin(FINDINGS, case.absent) for case in cases])
            present[scorer.rows] = stated(cases, scorer.lang)[scorer.rows]
            absent[scorer.rows] = ~present[scorer.rows]
            said = stated(assessment.runs[0].predictions, scorer.lang)
            missed, added = missed | (present & ~said), added | (absent & said)
    return missed, added


def _thumbnail(case: Case) -> str | None:
    if not (picture := first_picture(case)):
        return None
    picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    picture.save(buffer := io.BytesIO(), "JPEG", quality=88)
    return _data_url("jpeg", buffer.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
