"""What a report says of a finding. The lexicon reads these states out of text, and the decoder is told them."""

from enum import IntEnum


class State(IntEnum):
    """Of two mentions, the greater stands."""

    UNMENTIONED = 0
    ABSENT = 1
    UNCERTAIN = 2
    PRESENT = 3
