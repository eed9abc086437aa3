"""Train the tokenizer. Checkpoints get published, so every token must occur in many patients' reports."""

import heapq
import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import count, pairwise

import jieba
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors

from ...processing.lexicon import MEDICAL_WORDS_ZH
from ...processing.tokenization_m3fm import EOS, PAD, M3FMTokenizer, lang_token

# No token spans the end of a clause. The point in "1.5 cm" ends none.
CLAUSE_END = r"[,;:，。；：]|\.(?!\d)"
CHINESE_OR_WORD = re.compile(r"([\u4e00-\u9fff]+)| ?\d+(?:\.\d+)?| ?[^\W\d\u4e00-\u9fff]+|.", re.DOTALL)
PHRASE_SHARE = 0.4

Pieces = tuple[str, ...]
Merge = tuple[str, str]


@cache
def _segmenter() -> jieba.Tokenizer:
    jieba.setLogLevel(logging.WARNING)
    segmenter = jieba.Tokenizer()
    for word in MEDICAL_WORDS_ZH:
        segmenter.add_word(word)
    return segmenter


def words(text: str) -> Iterator[str]:
    """Chinese as jieba cuts it, and other words with their leading space."""
    for match in CHINESE_OR_WORD.finditer(text):
        yield from _segmenter().cut(match[1]) if match[1] else [match[0]]


def _byte_level() -> pre_tokenizers.ByteLevel:
    return pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)


def _learn_merges(patients_of: dict[Pieces, set[str]], most: int, min_patients: int) -> list[Merge]:
    """BPE in which a pair counts once for each patient who has it, however often the reports repeat it."""
    sequences = [list(pieces) for pieces in patients_of]
    patients = list(patients_of.values())
    counts: Counter[Merge] = Counter()  # an upper bound on a pair's patients, cheap to keep
    holders: dict[Merge, set[int]] = defaultdict(set)
    ranks: dict[Merge, int] = {}  # of equal counts, the pair seen first wins
    numbers = count()
    queued: dict[Merge, int] = {}  # what the queue holds for each pair that has been tallied since
    queue: list[tuple[int, int, Merge]] = []

    def tally(index: int, sign: int) -> None:
        for pair in dict.fromkeys(pairwise(sequences[index])):
            if pair not in ranks:
                ranks[pair] = next(numbers)
            queued.setdefault(pair, counts[pair])
            counts[pair] += sign * len(patients[index])
            (holders[pair].add if sign > 0 else holders[pair].discard)(index)

    def commonest() -> Merge | None:
        for pair, before in queued.items():
            if before != counts[pair] >= min_patients:
                heapq.heappush(queue, (-counts[pair], ranks[pair], pair))
        queued.clear()
        while queue:
            negated, rank, pair = heapq.heappop(queue)
            if (-negated, rank) == (counts[pair], ranks.get(pair)):  # or else it has changed since
                return pair
        return None

    for index in range(len(sequences)):
        tally(index, 1)
    merges: list[Merge] = []
    while len(merges) < most and (best := commonest()):
        if len(set().union(*(patients[index] for index in holders[best]))) >= min_patients:
            merges.append(best)
            for index in sorted(holders[best]):
                tally(index, -1)
                joined: list[str] = []
                for piece in sequences[index]:
                    if joined and (joined[-1], piece) == best:
                        joined[-1] += piece
                    else:
                        joined.append(piece)
                sequences[index] = joined
                tally(index, 1)
        del counts[best], ranks[best]
    return merges


def clauses(text: str) -> list[str]:
    """Pieces that join to `text`, each with its closing punctuation."""
    return re.findall(f".+?(?:{CLAUSE_END}|$)", text, re.DOTALL)


def _patients_by(reports: Iterable[tuple[str, str]]) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """The patients of each clause, and of each word."""
    by_clause: dict[str, set[str]] = defaultdict(set)
    for patient, report in reports:
        for clause in clauses(report):
            by_clause[clause].add(patient)
    by_word: dict[str, set[str]] = defaultdict(set)
    for clause, patients in by_clause.items():
        for word in words(clause):
            by_word[word] |= patients
    return by_clause, by_word


def common_words(reports: Iterable[tuple[str, str]], min_patients: int) -> frozenset[str]:
    """The words of at least `min_patients` patients, in lower case and without spaces."""
    patients: dict[str, set[str]] = defaultdict(set)
    for word, own in _patients_by(reports)[1].items():
        patients[word.strip().lower()] |= own
    return frozenset(word for word, own in patients.items() if len(own) >= min_patients)


@lru_cache(maxsize=1 << 16)
def is_common(clause: str, common: frozenset[str]) -> bool:
    return all(word.strip().lower() in common for word in words(clause) if re.search(r"\w", word))


def _backend(tokens: Sequence[str], merges: Sequence[Merge]) -> Tokenizer:
    vocab = dict.fromkeys([*tokens, *(a + b for a, b in merges)])
    backend = Tokenizer(models.BPE({token: index for index, token in enumerate(vocab)}, list(merges)))
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(CLAUSE_END), "merged_with_previous"), _byte_level()]
    )
    backend.decoder = decoders.ByteLevel()
    return backend


def _tokenizer(tokens: Sequence[str], merges: Sequence[Merge], languages: Sequence[str], longest: int) -> M3FMTokenizer:
    starts = [lang_token(lang) for lang in languages]
    backend = _backend([*tokens, *starts], merges)
    backend.add_special_tokens([PAD, EOS, *starts])
    backend.post_processor = processors.TemplateProcessing(
        single=f"{starts[0]} $A {EOS}", special_tokens=[(name, backend.token_to_id(name)) for name in (EOS, starts[0])]
    )
    return M3FMTokenizer(
        tokenizer_object=backend,
        languages=list(languages),
        pad_token=PAD,
        eos_token=EOS,
        extra_special_tokens=starts,
        split_special_tokens=True,
        clean_up_tokenization_spaces=False,
        model_max_length=longest,
    )


def byte_tokenizer(languages: Sequence[str], longest: int) -> M3FMTokenizer:
    """A tokenizer that has learnt nothing: one token a byte."""
    tokens = [PAD, EOS, *map(lang_token, languages), *sorted(pre_tokenizers.ByteLevel.alphabet())]
    return _tokenizer(tokens, [], languages, longest)


def merges_of(tokenizer: M3FMTokenizer) -> list[Merge]:
    return [(a, b) for a, b in json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]]


def _tokens_of(tokenizer: M3FMTokenizer) -> list[str]:
    vocab = tokenizer.backend_tokenizer.get_vocab(with_added_tokens=False)
    return sorted(vocab, key=vocab.get)


def as_token(text: str) -> str:
    """How a byte-level vocabulary spells `text`."""
    return "".join(piece for piece, _ in _byte_level().pre_tokenize_str(text))


def with_phrases(old: M3FMTokenizer, texts: Iterable[str], languages: Sequence[str]) -> M3FMTokenizer:
    """Add `languages`, and one token for each of `texts`. A decoder can write those, and no text is encoded anew."""
    languages = list(dict.fromkeys([*old.lang_tokens, *languages]))
    return _tokenizer([*_tokens_of(old), *map(as_token, texts)], merges_of(old), languages, old.model_max_length)


def grow_tokenizer(
    old: M3FMTokenizer,
    reports: Iterable[tuple[str, str]],
    languages: Sequence[str],
    room: int,
    min_patients: int,
    phrases: bool = True,
) -> M3FMTokenizer:
    """
    Add `languages`, and up to `room` tokens learnt from `(patient, report)` pairs. Old tokens keep their ids.

    It merges within words, and with `phrases` then across them: a token for a common phrase saves many decoder steps.
    """
    tokens, merges = _tokens_of(old), merges_of(old)
    by_clause, by_word = _patients_by(reports)
    by_word = {word: patients for word, patients in by_word.items() if len(patients) >= min_patients}
    most = len(merges) + room
    for texts, share in ((by_word, 1 - PHRASE_SHARE), (by_clause, 1)) if phrases else ((by_word, 1),):
        encodings = _backend(tokens, merges).encode_batch(list(texts))
        pieces = {tuple(encoding.tokens): own for encoding, own in zip(encodings, texts.values(), strict=True)}
        merges += _learn_merges(pieces, round(share * (most - len(merges))), min_patients)
    return _tokenizer(tokens, merges, list(dict.fromkeys([*old.lang_tokens, *languages])), old.model_max_length)
