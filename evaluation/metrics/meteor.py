"""METEOR 1.5, through the Java program that pycocoevalcap ships.

Java aligns each pair once, in one run under a time limit. The score is then computed from the summed statistics
(Denkowski and Lavie, 2014), so that resamples need no more Java.
"""

import importlib.util
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from .bootstrap import Figures, Tally, ratio
from .words import Words

Pair = tuple[Words, Words]  # prediction, reference

ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # exact, stem, synonym, paraphrase
FIELDS = 23  # lengths (2), function words (2), matches (4 stages × content, function × 2 sides), chunks, matched (2)
START_SECONDS, PAIR_SECONDS = 180.0, 0.5


class MeteorUnavailableError(OSError):
    """METEOR cannot be computed here. The message says why."""


def align(pairs: Iterable[Pair]) -> dict[Pair, np.ndarray]:
    """METEOR's statistics for each distinct pair."""
    distinct = list(dict.fromkeys(pairs))
    if not distinct:
        return {}
    lines = "".join(f"SCORE ||| {' '.join(true)} ||| {' '.join(said)}\n" for said, true in distinct)
    limit = START_SECONDS + PAIR_SECONDS * len(distinct)
    try:
        done = subprocess.run(_command(), input=lines.encode(), capture_output=True, timeout=limit, check=False)
    except subprocess.TimeoutExpired:
        raise MeteorUnavailableError(f"Java was stopped after {limit:.0f} s") from None
    answers = [fields for line in done.stdout.splitlines() if len(fields := line.split()) == FIELDS]
    if done.returncode or len(answers) != len(distinct):
        raise MeteorUnavailableError(
            f"Java ended with status {done.returncode} after {len(answers)} of {len(distinct)} reports "
            "(it needs 2 GB of memory)"
        )
    stats = np.array(answers, dtype=float)
    whole = (stats[:, :2] == stats[:, 21:]).all(axis=1) & (stats[:, 20] == 1)
    stats[whole, 20] = 0  # a pair that matches in one piece bears no penalty
    return dict(zip(distinct, stats, strict=True))


def meteor_tally(rows: np.ndarray, pairs: Sequence[Pair], aligned: Mapping[Pair, np.ndarray]) -> Tally:
    return Tally(rows, np.array([aligned[pair] for pair in pairs]), _reduce)


def _reduce(totals: np.ndarray) -> Figures:
    length, function = totals[:, 0:2], totals[:, 2:4]
    matches = np.einsum("dskt,s,k->dt", totals[:, 4:20].reshape(-1, 4, 2, 2), STAGE_WEIGHTS, [DELTA, 1 - DELTA])
    precision, recall = ratio(matches, DELTA * (length - function) + (1 - DELTA) * function).T
    mean = ratio(precision * recall, ALPHA * precision + (1 - ALPHA) * recall)
    penalty = GAMMA * ratio(totals[:, 20], totals[:, 21:].mean(axis=1)) ** BETA
    return {("meteor",): np.where(length[:, 1] > 0, np.nan_to_num(100 * mean * (1 - penalty)), np.nan)}


def _command() -> list[str]:
    package = importlib.util.find_spec("pycocoevalcap")
    if package is None or not package.submodule_search_locations:
        raise MeteorUnavailableError("it needs pycocoevalcap (pip install pycocoevalcap) and Java")
    java = shutil.which("java")
    if java is None:
        raise MeteorUnavailableError("it needs Java, and there is no `java` on the PATH")
    jar = Path(next(iter(package.submodule_search_locations)), "meteor", "meteor-1.5.jar")
    return [java, "-Xmx2G", "-Dfile.encoding=UTF-8", "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"]
