"""Cutting a report into the words that overlap metrics count."""

import re
from functools import cache, lru_cache
from typing import Any

Words = tuple[str, ...]

CLAUSE_END = re.compile(r"[，。；、：,;\s]+")  # jieba never joins across these, so clauses can be cut one by one


@lru_cache(maxsize=1 << 17)
def words(text: str, lang: str) -> Words:
    """Lower-case runs of letters and digits; for Chinese, the words of jieba's stock dictionary. No punctuation."""
    if lang == "zh":
        return tuple(word for clause in CLAUSE_END.split(text) for word in _chinese_words(clause))
    return tuple(re.findall("[a-z0-9]+" if lang == "en" else r"\w+", text.lower()))


@lru_cache(maxsize=1 << 17)
def _chinese_words(clause: str) -> Words:
    return tuple(word for word in _stock_jieba().cut(clause) if re.search(r"\w", word))


@cache
def _stock_jieba() -> Any:
    """A tokenizer that words added elsewhere in the process cannot change, built without jieba's log or cache file."""
    import jieba

    tokenizer = jieba.Tokenizer()
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer
