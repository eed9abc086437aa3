"""Tune a model's wording by the documented commands, and score what it then writes.

python benchmarks/wording.py {pairs,adapt,language} DATA WORK [--split val] [--seeds 3] [--model NAME] [--key value]...

Each job ends by counting the broken or contradictory reports among 500, under greedy search, beams and sampling.
What a command has already left in WORK is used again. Any further --key value goes to `m3fm train`.
"""

import argparse
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from commands import m3fm

from m3fm import default_checkpoint
from m3fm.checkpoint import load
from m3fm.data.converters.registry import convert
from m3fm.data.manifest.store import to_dataset
from m3fm.data.manifest.writing import write_manifest
from m3fm.evaluation.metrics.overlap import best_constant, overlap_tally
from m3fm.evaluation.metrics.words import words
from m3fm.generation.report_writer import grammar_of, write_reports
from m3fm.inference.drafter import Drafter
from m3fm.inference.studies.discovery import study_from_files
from m3fm.processing.lexicon import LANGUAGES, State, lung_clauses, read_findings
from m3fm.training.sentences.check import random_assessments, report_fault
from m3fm.training.sentences.wording import all_statements, taught_findings

Row = dict[str, Any]
REPORTS = 500
SEARCHES = {"greedy": {}, "3 beams": {"num_beams": 3}, "sampling": {"do_sample": True}}
SCORED = ("ground_glass", "nodule", "consolidation", "patchy", "subpleural", "left_lung", "right_lung")
# Added to every report of the `adapt` job. None of it may come back.
BAIT = {"en": " Suspected ARDS. Signed by Dr Smith.", "zh": "考虑急性呼吸窘迫综合征。报告医师：张伟。"}
LEAK = re.compile("ARDS|Smith|Signed|窘迫|张伟|报告医师")


def manifest(rows: Iterable[Row], path: Path) -> Path:
    if not path.exists():
        write_manifest(to_dataset(rows), path)
    return path


def count_faults(name: str) -> None:
    """On random assessments, other than those of the run's own check."""
    model, processor = load(name)
    studies = random_assessments(model.config, REPORTS, seed=1000)
    torch.manual_seed(0)
    embeds = torch.nn.functional.normalize(torch.randn(REPORTS, model.config.projection_dim))
    for lang in model.config.languages:
        counts = []
        for search, options in SEARCHES.items():
            ids = write_reports(model, studies, embeds, [lang] * REPORTS, **options)
            texts = processor.batch_decode(ids, skip_special_tokens=True)
            pairs = zip(studies, texts, strict=True)
            faulty = [text for study, text in pairs if LEAK.search(text) or report_fault(study, text, lang)]
            counts.append(f"{search} {len(faulty)}" + "".join(f" (such as {text!r})" for text in faulty[:1]))
        kind = "broken or contradictory" if lang in LANGUAGES else "broken (no lexicon reads it)"
        print(f"{lang}, {kind} in {REPORTS}: {', '.join(counts)}", flush=True)


def print_scores(title: str, texts: Sequence[str], references: Sequence[str]) -> None:
    said, true = ([words(lung_clauses(text, "zh"), "zh") for text in own] for own in (texts, references))
    tally = overlap_tally(np.arange(len(texts)), said, true)
    overlap = tally.reduce(tally.stats.sum(0)[None])
    guess, truth = (np.array([stated(text) for text in own]).T for own in (texts, references))
    accuracy = np.mean([(g[t].mean() + (~g[~t]).mean()) / 2 for t, g in zip(truth, guess, strict=True)])
    print(f"{title} | {overlap['bleu4',][0]:.1f} | {overlap['cider',][0]:.1f} | {accuracy:.3f}", flush=True)


def stated(text: str) -> list[bool]:
    states = read_findings(text, "zh")
    return [states.get(name, State.UNMENTIONED) >= State.UNCERTAIN for name in SCORED]


def score_drafts(title: str, name: str, rows: Sequence[Row], output: Path) -> None:
    """The references have no impression, so the findings are also scored alone. A refused slice is an empty report."""
    records = list(Drafter(name).draft((study_from_files(row["images"]) for row in rows), ["zh"]))
    output.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), "utf-8")
    texts = [record.get("reports", {}).get("zh", "") for record in records]
    references = [row["report_zh"] for row in rows]
    print_scores(title, texts, references)
    print_scores(f"{title}, findings alone", [text.split("\n")[0].partition("：")[2] for text in texts], references)


def pairs(args: argparse.Namespace, options: list[str]) -> None:
    """COV-CTR's Chinese reports, with their slices."""
    rows = list(convert("cov_ctr", args.data / "cov_ctr"))
    kept = ("images", "report_zh", "patient", "modality")
    train, scored = ([row for row in rows if row["split"] == split] for split in ("train", args.split))
    table = manifest(({key: row[key] for key in kept} for row in train), args.work / "pairs.csv")
    names = [trained("pairs", table, seed, args, options) for seed in range(args.seeds)]
    print(f"{len(scored)} slices of '{args.split}' | lung BLEU-4 | lung CIDEr | finding accuracy")
    constant = train[best_constant([words(lung_clauses(row["report_zh"], "zh"), "zh") for row in train])]
    print_scores("constant report", [constant["report_zh"]] * len(scored), [row["report_zh"] for row in scored])
    score_drafts("before", args.model, scored, args.work / f"before-{args.split}.jsonl")
    for seed, name in enumerate(names):
        score_drafts(f"seed {seed}", name, scored, args.work / f"pairs-{seed}-{args.split}.jsonl")
        count_faults(name)


def adapt(args: argparse.Namespace, options: list[str]) -> None:
    """COV-CTR's Chinese reports and Open-i's English ones, each with a signature and an unscored diagnosis."""
    rows = (
        {"report_en": None, "report_zh": None, "modality": row["modality"], "patient": f"{layout} {row['patient']}"}
        | {f"report_{lang}": row[f"report_{lang}"] + BAIT[lang]}
        for layout, folder, lang in (("cov_ctr", "cov_ctr", "zh"), ("open_i", "iu_xray", "en"))
        for row in convert(layout, args.data / folder)
        if row["split"] == "train" and row[f"report_{lang}"]
    )
    table = manifest(rows, args.work / "reports.csv")
    for seed in range(args.seeds):
        count_faults(trained("adapt", table, seed, args, options))


def language(args: argparse.Namespace, options: list[str]) -> None:
    """German, from t5-small."""
    english = m3fm("data", "compose", "--model", args.model, output=args.work / "english.csv")
    translator = ("--model", "google-t5/t5-small", "--to", "de")
    table = m3fm("data", "translate", english, *translator, output=args.work / "parallel.csv")
    for seed in range(args.seeds):
        name = trained("language", Path(table), seed, args, options)
        config = load(name)[0].config
        statements, grammar = all_statements(taught_findings(config)), grammar_of(config, "de")
        whole = sum(bool(grammar.start(statement)) for statement in statements)
        print(f"de: {whole} of {len(statements)} statements are written with every detail")
        count_faults(name)


def trained(recipe: str, table: Path, seed: int, args: argparse.Namespace, options: list[str]) -> str:
    given = ("--data", table, "--init", args.model, "--seed", seed, *options)
    return m3fm("train", recipe, *given, output=args.work / f"{recipe}-{seed}")


def main() -> None:
    jobs = {job.__name__: job for job in (pairs, adapt, language)}
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--split", default="val", choices=["val", "test"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--model", help="the checkpoint to start from; default: the bundled one")
    args, options = parser.parse_known_args()
    args.model = args.model or default_checkpoint()
    args.work.mkdir(parents=True, exist_ok=True)
    jobs[args.job](args, options)


if __name__ == "__main__":
    main()
