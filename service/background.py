"""A job that is done again and again, on a thread of its own."""

import threading
from collections.abc import Callable

from .faults import log_fault

LONGEST_PAUSE = 60.0


class Repeated(threading.Thread):
    """
    Args:
        job: Does some work, and says whether more may be waiting. After a fault, the pause doubles up to a minute.
        pause: Seconds between looks, when there is nothing to do.
    """

    def __init__(self, name: str, job: Callable[[], bool | None], pause: float, stopping: threading.Event) -> None:
        super().__init__(name=name, daemon=True)
        self.job, self.pause, self.stopping = job, pause, stopping

    def run(self) -> None:
        wait = 0.0
        while not self.stopping.wait(wait):
            try:
                wait = 0 if self.job() else self.pause
            except Exception as error:
                log_fault(self.name, error)
                wait = min(2 * max(wait, self.pause), LONGEST_PAUSE)
