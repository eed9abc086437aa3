"""Make `config.sentences` from the training sentences, and give each of their phrases a token."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from transformers.convert_slow_tokenizer import bytes_to_unicode

from ...decoder import STATEMENT_CONDITIONS
from ...generation.grammar import END, START, Phrase
from ...generation.report_writer import PLACEHOLDER, SENTENCES_FORMAT, WHOLE_REPORT
from ...generation.statements import POSSIBLE, Statement
from ...modeling_m3fm import M3FMForReportGeneration
from ...processing.processing_m3fm import M3FMProcessor
from ..growth import resize_vocabulary
from ..text.vocabulary import as_token, with_phrases
from .examples import Example, Piece

Layout = dict[str, Any]  # a language's `templates`, by modality, and its `separator`


def phrase_table(examples: Iterable[Example], start: int, token_of: Callable[[str], int]) -> list[Phrase]:
    """
    One language's phrases: what each needs, and which may follow it, as its sentences show.

    A phrase is listed once for each link or hedge that it comes after, so that "There is a nodule"
    cannot go on "is seen".
    """
    places = {(Piece(""), "", "", ""): START}
    needs: dict[Piece, frozenset[str]] = {Piece(""): frozenset()}
    earlier: dict[Piece, frozenset[str]] = defaultdict(frozenset)
    successors: dict[int, set[int]] = defaultdict(set)
    for statement, _, pieces, _ in examples:
        last, link, conditions = START, "", statement.conditions
        said: frozenset[str] = frozenset()
        for piece in pieces:
            place = places.setdefault((piece, link, statement.modality, statement.section), len(places))
            needs[piece] = needs.get(piece, conditions) & conditions
            earlier[piece] |= said
            successors[last].add(place)
            last, said = place, said | piece.says
            link = piece.text if piece.says <= {POSSIBLE} else link
        successors[last].add(END)
    table = []
    for (piece, _, *setting), place in places.items():
        token, following = token_of(piece.text) if piece.text else start, tuple(sorted(successors[place]))
        table.append(
            Phrase(token, piece.says, needs[piece].union(filter(None, setting)), earlier[piece], following, piece.text)
        )
    return table


def install(
    model: M3FMForReportGeneration,
    processor: M3FMProcessor,
    statements: Sequence[Statement],
    examples: Sequence[Example],
    layouts: Mapping[str, Layout],
) -> None:
    """Make the model able to write these sentences, and no others. Known conditions and tokens keep their places."""
    config = model.config
    templates = [template for layout in layouts.values() for template in layout["templates"].values()]
    fixed = sorted({text for template in templates for text in PLACEHOLDER.split(template)[::2] if text})
    token_of = _add_tokens(model, processor, [*fixed, *sorted({p.text for e in examples for p in e.pieces})], layouts)
    tokenizer = processor.tokenizer
    starts = {lang: tokenizer.convert_tokens_to_ids(tokenizer.lang_tokens[lang]) for lang in layouts}
    conditions = [*config.sentences.get("conditions", [WHOLE_REPORT])]
    conditions += sorted(frozenset().union(*(statement.conditions for statement in statements)).difference(conditions))
    if len(conditions) > STATEMENT_CONDITIONS:
        raise ValueError(f"the statements have {len(conditions)} parts, and a decoder reads {STATEMENT_CONDITIONS}")
    topics: dict[str, set[str]] = defaultdict(set)
    for statement in statements:
        topics[statement.topic] |= statement.parts
    tables = {lang: phrase_table((e for e in examples if e.lang == lang), starts[lang], token_of) for lang in layouts}
    config.lang_token_ids = config.lang_token_ids | starts
    config.sentences = {
        "format": SENTENCES_FORMAT,
        "conditions": conditions,
        "topics": {topic: " ".join(sorted(parts)) for topic, parts in topics.items()},
        "bytes": tokenizer.convert_tokens_to_ids([symbol for _, symbol in sorted(bytes_to_unicode().items())]),
        "fixed": {text: token_of(text) for text in fixed},
        "languages": {lang: layouts[lang] | {"phrases": [own.stored() for own in tables[lang]]} for lang in layouts},
    }


@torch.no_grad()
def _add_tokens(
    model: M3FMForReportGeneration, processor: M3FMProcessor, texts: Sequence[str], languages: Iterable[str]
) -> Callable[[str], int]:
    """To the text encoder, which reads generated reports, a new token is the mean of those that spelt its text."""
    old = processor.tokenizer
    processor.tokenizer = with_phrases(old, texts, list(languages))
    vocabulary = processor.tokenizer.get_vocab()
    ids = {text: vocabulary[as_token(text)] for text in texts}
    resize_vocabulary(model, len(vocabulary))
    table = model.m3fm.text_model.get_input_embeddings().weight
    for text, token in ids.items():
        if token >= len(old):
            table[token] = table[old(text, add_special_tokens=False).input_ids].mean(0)
    return ids.__getitem__
