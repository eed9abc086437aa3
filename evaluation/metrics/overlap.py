"""BLEU, ROUGE-L and CIDEr-D as pycocoevalcap defines them, from statistics that add up over reports."""

from collections.abc import Iterator, Sequence

import numpy as np
from rapidfuzz.distance import LCSseq
from scipy import sparse

from .bootstrap import Figures, Tally, ratio
from .words import Words

ORDERS = 4
ROUGE_BETA = 1.2
CIDER_SIGMA = 6.0
NAMES = ("bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider")


def overlap_tally(rows: np.ndarray, predictions: Sequence[Words], references: Sequence[Words]) -> Tally:
    """All six metrics, in percent. CIDEr's document frequencies are those of `references`, in every resample."""
    n = len(references)
    said_length, true_length = (np.array([len(text) for text in texts]) for texts in (predictions, references))
    matches, cosines, weighted = [], [], False
    for counts in ngram_counts([*predictions, *references]):
        said, true = counts[:n], counts[n:]
        matches.append(said.minimum(true).sum(axis=1))
        frequency = np.bincount(true.indices, minlength=true.shape[1])
        idf = sparse.diags_array(np.log(n / np.maximum(frequency, 1)))
        said, true = said @ idf, true @ idf
        norms = np.sqrt(said.power(2).sum(axis=1) * true.power(2).sum(axis=1))
        cosines.append(np.nan_to_num(ratio(said.minimum(true).multiply(true).sum(axis=1), norms)))
        weighted |= true.count_nonzero() > 0
    bigram_gap = np.maximum(said_length - 1, 0) - np.maximum(true_length - 1, 0)
    cider = 10 * np.mean(cosines, axis=0) * np.exp(-(bigram_gap**2) / (2 * CIDER_SIGMA**2))
    if not weighted:  # every reference is the same, so no word has any weight
        cider[:] = np.nan
    rouge = [rouge_l(*pair) for pair in zip(predictions, references, strict=True)]
    stats = np.column_stack([*matches, _guesses(said_length), true_length, rouge, cider, np.ones(n)])
    return Tally(rows, stats, _reduce)


def _reduce(totals: np.ndarray) -> Figures:
    true_length, rouge, cider, count = totals[:, 2 * ORDERS :].T
    scores = [*bleu(totals[:, :ORDERS], totals[:, ORDERS : 2 * ORDERS], true_length).T]
    scores += [ratio(rouge, count), ratio(cider, count)]
    return {(name,): np.where(true_length > 0, 100 * s, np.nan) for name, s in zip(NAMES, scores, strict=True)}


def bleu(matches: np.ndarray, guesses: np.ndarray, true_length: np.ndarray) -> np.ndarray:
    """BLEU-1 to 4 [..., 4] from a corpus's totals, with pycocoevalcap's guards against zero."""
    precision = np.cumprod((matches + 1e-15) / (guesses + 1e-9), axis=-1) ** (1 / np.arange(1, ORDERS + 1))
    brevity = np.exp(np.minimum(0, 1 - (true_length + 1e-9) / (guesses[..., 0] + 1e-15)))
    return precision * brevity[..., None]


def rouge_l(prediction: Words, reference: Words) -> float:
    if prediction == reference:
        return 1.0
    common = LCSseq.similarity(prediction, reference)
    return (1 + ROUGE_BETA**2) * common / (len(prediction) + ROUGE_BETA**2 * len(reference))


def best_constant(texts: Sequence[Words]) -> int:
    """The place of the text with the highest BLEU-4 when it is the prediction for all of them, in linear time.

    A text's k-th use of an n-gram matches in every reference that has the n-gram at least k times.
    """
    matches = np.zeros((len(texts), ORDERS))
    for order, counts in enumerate(ngram_counts(texts)):
        while counts.nnz:
            used = counts.sign()
            matches[:, order] += used @ used.sum(axis=0)
            counts = counts - used
    length = np.array([len(text) for text in texts])
    return int(bleu(matches, len(texts) * _guesses(length), length.sum())[:, -1].argmax())


def ngram_counts(texts: Sequence[Words]) -> Iterator[sparse.csr_array]:
    """For each order from 1 to 4, how often each text has each n-gram."""
    vocabulary: dict[str, int] = {}
    tokens = np.array([vocabulary.setdefault(word, len(vocabulary)) for text in texts for word in text], dtype=np.int64)
    owner = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    grams = tokens
    for extra in range(ORDERS):
        if extra:
            grams = np.unique(grams[:-1] * len(vocabulary) + tokens[extra:], return_inverse=True)[1]
        inside = owner[: len(grams)] == owner[extra:]
        shape = (len(texts), grams.max(initial=0) + 1)
        yield sparse.csr_array((np.ones(inside.sum()), (owner[extra:][inside], grams[inside])), shape)


def _guesses(length: np.ndarray) -> np.ndarray:
    return np.maximum(length[:, None] - np.arange(ORDERS), 0)
