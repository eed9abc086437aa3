"""A model-written lexicon that reads the findings out of English and Chinese chest reports.

>>> read_findings("No effusion or pneumothorax.", "en") == {"effusion": State.ABSENT, "pneumothorax": State.ABSENT}
True
"""

from ...states import State
from ..catalogue import LESIONS, QUALIFIERS
from .chinese import MEDICAL_WORDS_ZH
from .context import (
    LANGUAGES,
    lung_clauses,
    measures_only,
    mentions_history,
    mentions_measurement,
    mentions_prior,
    sections,
)
from .reader import FINDINGS, read_findings

__all__ = [
    "FINDINGS",
    "LANGUAGES",
    "LESIONS",
    "MEDICAL_WORDS_ZH",
    "QUALIFIERS",
    "State",
    "lung_clauses",
    "measures_only",
    "mentions_history",
    "mentions_measurement",
    "mentions_prior",
    "read_findings",
    "sections",
]
