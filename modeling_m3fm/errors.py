"""Errors that callers are expected to catch."""

from collections.abc import Sequence

SCORES_ONLY = "this checkpoint gives scores and writes no report: use classify"
NOT_A_CHEST = "not a chest radiograph or chest CT"


class UnreadableImageError(ValueError):
    """Some images are not of a kind that the checkpoint was trained to read. `rows` are their places in the batch."""

    def __init__(self, rows: Sequence[int]) -> None:
        super().__init__(list(rows))
        self.rows = list(rows)

    def __str__(self) -> str:
        return f"{NOT_A_CHEST}: {'row' if len(self.rows) == 1 else 'rows'} {', '.join(map(str, self.rows))}"
