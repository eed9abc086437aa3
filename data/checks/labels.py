"""Find the rows whose labels the catalogue lacks, and are more likely a slip than a new finding."""

from datasets import Dataset

from ...processing.catalogue import Catalogue, label_key
from ..manifest.reader import typed_labels
from .faults import Fault, cells
from .spelling import narrower_names, near_misses

ADVICE = "or give it an entry of its own under `catalogue:` in the recipe"


def misspelt_labels(dataset: Dataset, catalogue: Catalogue | None = None) -> list[Fault]:
    misses = near_misses(typed_labels(dataset).values(), catalogue)
    return _faults(dataset, misses, "'{}' is not in the catalogue; did you mean '{}'? Correct it")


def narrower_labels(dataset: Dataset, catalogue: Catalogue | None = None) -> list[Fault]:
    """A row labelled "Left effusion" would count as one without an effusion."""
    typed = typed_labels(dataset).values()
    misses = near_misses(typed, catalogue)
    narrower = narrower_names(label for label in typed if label not in misses)
    return _faults(dataset, narrower, "'{}' would be a new finding, and not count as '{}'. Write that instead")


def _faults(dataset: Dataset, meanings: dict[str, str], message: str) -> list[Fault]:
    rows: dict[str, list[int]] = {label_key(label): [] for label in meanings}
    for row, labels in cells(dataset, "labels") if meanings else ():
        for label in rows.keys() & labels:
            rows[label].append(row)
    return [
        Fault("label", f"{message.format(label, meant)}, {ADVICE}", tuple(rows[label_key(label)]))
        for label, meant in meanings.items()
    ]
