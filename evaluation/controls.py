"""Systems that a report generator must beat. Each keeps to a study's own modality."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .metrics.overlap import best_constant
from .metrics.words import words
from .records import Case, Prediction

MAX_TRAINING_CASES = 10_000  # for each modality and language; more are sampled
SHUFFLED_STUDIES, MAX_SHUFFLES = 2_000, 10  # a small set is shuffled several times, to average out the luck of one
QUERY_BLOCK = 512

Embed = Callable[[Sequence[Case]], np.ndarray]


def shuffles(cases: Sequence[Case], seed: int) -> list[np.ndarray]:
    """Orders in which each case takes the place of another: of another patient, unless one has most of the cases."""
    rng = np.random.default_rng(seed)
    orders = []
    for _ in range(min(MAX_SHUFFLES, -(-SHUFFLED_STUDIES // len(cases)))):
        order = np.arange(len(cases))
        for rows in _by_modality(cases).values():
            patients = [cases[row].patient or row for row in rows]
            sizes = Counter(patients)
            turn = dict(zip(sizes, rng.random(len(sizes)), strict=True))
            ring = np.array(rows)[
                np.lexsort([rng.random(len(rows)), np.array([turn[patient] for patient in patients])])
            ]
            least = min(max(sizes.values()), len(rows) // 2)
            order[ring] = np.roll(ring, rng.integers(least, len(rows) - least, endpoint=True))
        orders.append(order)
    return [order for order in orders if (order != np.arange(len(cases))).any()]


def constant(cases: Sequence[Case], train: Sequence[Case], langs: Sequence[str], seed: int) -> list[Prediction]:
    """For every case, the training report that has the best BLEU-4 against the training reports."""
    predictions = [Prediction(input=case.input) for case in cases]
    for rows, lang, pool in _pools(cases, train, langs, seed):
        _give_constant([predictions[row] for row in rows], pool, lang)
    return predictions


def nearest(
    cases: Sequence[Case], train: Sequence[Case], langs: Sequence[str], seed: int, embed: Embed
) -> list[Prediction]:
    """For every case, the report of the training image with the highest cosine.

    A few unreadable images get the constant report. If most are unreadable, no case gets a report.
    """
    predictions = [Prediction(input=case.input) for case in cases]
    vectors: dict[int, np.ndarray] = {}

    def readable(wanted: list[Case]) -> list[Case]:
        if new := [case for case in wanted if case.files and id(case) not in vectors]:
            vectors.update(zip(map(id, new), embed(new), strict=True))
        return [case for case in wanted if case.files and not np.isnan(vectors[id(case)]).any()]

    place = {id(case): row for row, case in enumerate(cases)}
    for rows, lang, pool in _pools(cases, [case for case in train if case.files], langs, seed):
        queries = readable([cases[row] for row in rows])
        if 2 * len(queries) <= len(rows) or not (pool := readable(pool)):
            continue
        if len(queries) < len(rows):
            _give_constant([predictions[row] for row in rows], pool, lang)
        keys = np.array([vectors[id(case)] for case in pool])
        for start in range(0, len(queries), QUERY_BLOCK):
            block = queries[start : start + QUERY_BLOCK]
            closest = (np.array([vectors[id(case)] for case in block]) @ keys.T).argmax(axis=1)
            for case, best in zip(block, closest, strict=True):
                predictions[place[id(case)]].reports[lang] = pool[best].report(lang)
    return predictions


def _give_constant(predictions: Sequence[Prediction], pool: Sequence[Case], lang: str) -> None:
    best = pool[best_constant([words(case.report(lang), lang) for case in pool])]
    for prediction in predictions:
        prediction.reports[lang] = best.report(lang)


def _pools(
    cases: Sequence[Case], train: Sequence[Case], langs: Sequence[str], seed: int
) -> Iterator[tuple[list[int], str, list[Case]]]:
    """The places of each modality's cases, with the training cases that can lend them a report in each language."""
    shuffled = [train[i] for i in np.random.default_rng(seed).permutation(len(train))]
    for modality, rows in _by_modality(cases).items():
        alike = [case for case in shuffled if modality is None or case.modality in (modality, None)]
        for lang in langs:
            if pool := [case for case in alike if case.report(lang)][:MAX_TRAINING_CASES]:
                yield rows, lang, pool


def _by_modality(cases: Sequence[Case]) -> dict[str | None, list[int]]:
    groups: dict[str | None, list[int]] = {}
    for row, case in enumerate(cases):
        groups.setdefault(case.modality, []).append(row)
    return groups
