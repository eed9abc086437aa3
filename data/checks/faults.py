"""What a check finds. A fault holds row numbers, and never a patient's name or id, or a path."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from datasets import Dataset

ROWS_SHOWN = 20
SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Fault:
    """`kind` is leak, missing, unreadable, empty, language, too_long, identifier, column or label."""

    kind: str
    message: str
    rows: tuple[int, ...] = ()

    def __str__(self) -> str:
        listed = ", ".join(map(str, self.rows[:ROWS_SHOWN]))
        more = f" and {len(self.rows) - ROWS_SHOWN} more" if len(self.rows) > ROWS_SHOWN else ""
        where = f": {'row' if len(self.rows) == 1 else 'rows'} {listed}{more}" if self.rows else ""
        return f"{self.kind}: {self.message}{where}"


def fault(kind: str, message: str, rows: Iterable[int]) -> list[Fault]:
    """One fault for all the rows, or none if there is no row."""
    found = tuple(sorted(set(rows)))
    return [Fault(kind, message, found)] if found else []


def cells(dataset: Dataset, *columns: str) -> Iterator[tuple[Any, ...]]:
    """Each row's number, then these of its cells."""
    names = ["row", *columns]
    for batch in dataset.select_columns(names).iter(4096):
        yield from zip(*(batch[name] for name in names), strict=True)
