"""Write reports from assessments. The decoder writes each sentence; headings, numbers and typed names are copied."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import GenerationMixin
from transformers.generation import GenerateDecoderOnlyOutput

from m3fm.processing.catalogue import display_name

from ..configuration_m3fm import M3FMConfig
from ..decoder import STATEMENT_CONDITIONS
from ..observations import Assessment
from ..precision import fp32_matmul_fallback
from .grammar import Grammar, Node, Phrase, stored_grammar
from .search import is_plain
from .sentence_search import greedy_sentences, searched_sentences
from .statements import NAME, SECTIONS, SLOTS, Line, Statement, plan_report

SENTENCES_FORMAT = 1
WHOLE_REPORT = "whole_report"  # the condition under which a plain `Trainer` teaches free text
PLACEHOLDER = re.compile(f"(\\{{(?:{'|'.join(SECTIONS)})\\}})")
# They are about the whole report, and so are not passed on to the search for a sentence.
REPORT_SETTINGS = ("max_new_tokens", "max_length", "min_new_tokens", "min_length", "return_dict_in_generate")
UNSUPPORTED_SETTINGS = ("streamer", "prefix_allowed_tokens_fn", "output_scores", "output_logits")


@dataclass
class Report:
    """`ids` starts with the language's token. `ended` is false, and the end token missing, if a limit cut it."""

    ids: list[int]
    text: str
    sentences: list[dict[str, Any]]
    ended: bool


class Request(NamedTuple):
    """One sentence to decode. `row` is that of its image's embedding."""

    statement: Statement
    lang: str
    row: int = 0


class _Piece(NamedTuple):
    """A sentence with its `line`, or some of the template's text."""

    text: str
    ids: list[int]
    line: Line | None = None


def write_reports(
    model: Any, assessments: Sequence[Assessment], embeds: Tensor, langs: Sequence[str], **kwargs: Any
) -> Any:
    """The ids of `compose_reports`, padded on the right."""
    rows = [report.ids for report in compose_reports(model, assessments, embeds, langs, **kwargs)]
    width, pad = max(map(len, rows), default=0), model.config.pad_token_id
    ids = torch.tensor([row + [pad] * (width - len(row)) for row in rows], dtype=torch.long, device=embeds.device)
    return GenerateDecoderOnlyOutput(sequences=ids) if kwargs.get("return_dict_in_generate") else ids


def compose_reports(
    model: Any, assessments: Sequence[Assessment], embeds: Tensor, langs: Sequence[str], **kwargs: Any
) -> list[Report]:
    """
    One report for each assessment, embedding and language; or `num_return_sequences` of them, side by side.

    `kwargs` are those of transformers' `generate`. `max_new_tokens` cuts a report after its last whole sentence that
    fits. `min_new_tokens` adds nothing, since a report has no more to say than its assessment.
    """
    config, settings = model.config, _settings(model, kwargs)
    _check_format(config)
    most = settings.get("max_new_tokens") or (settings["max_length"] - 1 if settings.get("max_length") else None)
    versions = settings.get("num_return_sequences", 1)
    plans = [plan_report(assessment, config) for assessment in assessments]
    rows = list(enumerate(zip(plans, langs, strict=True)))
    requests = [Request(line.statement, lang, row) for row, (plan, lang) in rows for line in plan]
    search = {key: value for key, value in settings.items() if key not in REPORT_SETTINGS}
    written = iter(write_sentences(model, requests, embeds, **search))
    reports = []
    for _, (plan, lang) in rows:
        wordings = [next(written) for _ in plan]
        for version in range(versions):
            chosen = [own[version % len(own)] for own in wordings]
            sentences = [_filled(*pair, lang, config) for pair in zip(plan, chosen, strict=True)]
            reports.append(_report(_laid_out(sentences, plan[0].statement.modality, lang, config), lang, most, config))
    return reports


@torch.inference_mode()
def write_sentences(
    model: Any, requests: Sequence[Request], embeds: Tensor, **settings: Any
) -> list[list[list[Phrase]]]:
    """For each request, one or more wordings: the best first. Equal requests are decoded once, unless sampled."""
    config, decoder = model.config, model.decoder
    sampled = settings.get("do_sample", False)
    if not sampled and not decoder.embedding_bias.weight.any():  # the image has no say in the wording
        requests = [request._replace(row=0) for request in requests]
    distinct = list(requests if sampled else dict.fromkeys(requests))
    if not distinct:
        return []
    grammars = {lang: grammar_of(config, lang) for lang in {request.lang for request in distinct}}
    statements, starts = zip(*(_start(grammars[request.lang], request) for request in distinct), strict=True)
    told = condition_vectors([statement.conditions for statement in statements], config).to(embeds.device)
    longest = 2 * max(len(statement.parts) for statement in statements) + 2  # a link on each side of each term
    found: list[list[list[Phrase]]] = [[] for _ in distinct]
    with fp32_matmul_fallback(decoder.norm.weight, len(distinct)):
        memory = decoder.memory(embeds[[request.row for request in distinct]], told)
        if settings.get("num_beams", 1) > 1 or not is_plain({"eos_token_id": config.eos_token_id} | settings):
            found = _searched(model, starts, memory, settings | {"max_new_tokens": longest, "max_length": None})
        if rest := [row for row, own in enumerate(found) if not own]:
            best = greedy_sentences(decoder, [starts[row] for row in rest], memory[rest], longest)
            for row, phrases in zip(rest, best, strict=True):
                found[row] = [phrases]
    by_request = dict(zip(distinct, found, strict=True))
    return found if sampled else [by_request[request] for request in requests]


def report_memory(model: Any, assessments: Sequence[Assessment], embeds: Tensor) -> Tensor:
    """What the decoder reads to score or write free text: the embedding, and all that the report's statements hold."""
    plans = [plan_report(assessment, model.config) for assessment in assessments]
    told = [frozenset([WHOLE_REPORT]).union(*(line.statement.conditions for line in plan)) for plan in plans]
    return model.decoder.memory(embeds, condition_vectors(told, model.config).to(embeds.device))


def condition_vectors(conditions: Sequence[frozenset[str]], config: M3FMConfig) -> Tensor:
    """(rows, `STATEMENT_CONDITIONS`), true in the columns that `config.sentences["conditions"]` gives the names."""
    columns = {name: column for column, name in enumerate(config.sentences["conditions"])}
    places = [row * STATEMENT_CONDITIONS + columns[name] for row, own in enumerate(conditions) for name in own]
    vectors = torch.zeros(len(conditions) * STATEMENT_CONDITIONS, dtype=torch.bool)
    return vectors.index_fill_(0, torch.tensor(places), True).view(len(conditions), -1)


def grammar_of(config: M3FMConfig, lang: str) -> Grammar:
    config.lang_token_id(lang)  # refuses a language that the model does not write
    return stored_grammar(tuple(config.sentences["languages"][lang]["phrases"]))


def _check_format(config: M3FMConfig) -> None:
    if not config.sentences:
        raise ValueError("this model's decoder has not been trained: a 'multimedlm' stage teaches it its sentences")
    if config.sentences["format"] > SENTENCES_FORMAT:
        raise ValueError(f"this checkpoint's sentences have format {config.sentences['format']}: upgrade m3fm")


def _settings(model: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    given = dict(kwargs)
    defaults = given.pop("generation_config", None) or model.generation_config
    settings = {key: value for key, value in vars(defaults).items() if not key.startswith(("_", "transformers_"))}
    if given.get("max_length"):
        settings.pop("max_new_tokens", None)
    settings = {key: value for key, value in (settings | given).items() if value is not None and value is not False}
    if refused := [key for key in UNSUPPORTED_SETTINGS if key in settings]:
        raise ValueError(f"this model writes all sentences of a report at once, and so does not take '{refused[0]}'")
    return settings


def _start(grammar: Grammar, request: Request) -> tuple[Statement, Node]:
    statement = grammar.nearest(request.statement)
    if statement is None or (start := grammar.start(statement)) is None:
        raise ValueError(f"this model has no {request.lang} wording for: {', '.join(sorted(request.statement.parts))}")
    return statement, start


def _searched(model: Any, starts: Sequence[Node], memory: Tensor, settings: dict[str, Any]) -> list[list[list[Phrase]]]:
    """Each sample is asked for as a row of its own, since transformers would not tell the constraint whose it is."""
    copies = settings.get("num_return_sequences", 1) if settings.get("do_sample") else 1
    settings |= {"num_return_sequences": 1} if copies > 1 else {}
    repeated, general = [start for start in starts for _ in range(copies)], partial(GenerationMixin.generate, model)
    memory = memory.repeat_interleave(copies, 0)
    found = searched_sentences(general, repeated, memory, model.config.eos_token_id, **settings)
    return [[one for own in found[row : row + copies] for one in own] for row in range(0, len(found), copies)]


def _spelt(text: str, config: M3FMConfig) -> list[int]:
    """Ids for any text, with no tokenizer: a heading's own token, or else one a byte."""
    if text in config.sentences["fixed"]:
        return [config.sentences["fixed"][text]]
    return [config.sentences["bytes"][byte] for byte in text.encode()]


def _filled(line: Line, phrases: Sequence[Phrase], lang: str, config: M3FMConfig) -> _Piece:
    texts, ids = [], []
    for phrase in phrases:
        text = phrase.text
        for slot in phrase.says.intersection(SLOTS):
            value = display_name(config.catalogue, line.name or "", lang) if slot == NAME else line.numbers[slot]
            text = text.replace(f"{{{slot}}}", " ".join(value.split()))
        texts.append(text)
        ids += [phrase.token] if text == phrase.text else _spelt(text, config)
    return _Piece("".join(texts), ids, line)


def _laid_out(sentences: Sequence[_Piece], modality: str, lang: str, config: M3FMConfig) -> Iterator[_Piece]:
    language = config.sentences["languages"][lang]
    for text in filter(None, PLACEHOLDER.split(language["templates"][modality])):
        if not PLACEHOLDER.fullmatch(text):
            yield _Piece(text, _spelt(text, config))
            continue
        own = [piece for piece in sentences if piece.line and piece.line.statement.section == text[1:-1]]
        for place, piece in enumerate(own):
            gap = language["separator"] if place else ""
            yield _Piece(gap + piece.text, _spelt(gap, config) + piece.ids, piece.line)


def _report(pieces: Iterator[_Piece], lang: str, most: int | None, config: M3FMConfig) -> Report:
    report = Report([config.lang_token_id(lang)], "", [], False)
    for piece in (*pieces, _Piece("", [config.eos_token_id])):
        if most is not None and len(report.ids) - 1 + len(piece.ids) > most:
            return report
        report.ids += piece.ids
        report.text += piece.text
        if piece.line:
            report.sentences.append({"text": piece.text.strip(), "observation": piece.line.observation})
    report.ended = True
    return report
