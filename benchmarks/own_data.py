"""Run the documented commands for your own data on the public sets, and score the result beside controls.

python benchmarks/own_data.py {style,labels,language} DATA WORK [--split val] [--model NAME] [--key value]...

What a command has already left in WORK is used again. Any further --key value goes to `m3fm train`.
"""

import argparse
import random
import re
import shlex
import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch

from m3fm import default_checkpoint
from m3fm.cli import main as command
from m3fm.data.converters.registry import convert
from m3fm.data.manifest.reader import read_manifest
from m3fm.data.manifest.store import to_dataset
from m3fm.data.manifest.writing import write_manifest
from m3fm.decisions import M3FMReading, decide
from m3fm.evaluation.metrics.classification import auc_interval
from m3fm.evaluation.metrics.overlap import overlap_tally
from m3fm.evaluation.metrics.words import words
from m3fm.inference.drafter import Drafter
from m3fm.inference.studies.discovery import study_from_files
from m3fm.processing.lexicon import LANGUAGES, State, lung_clauses, read_findings
from m3fm.training.text.corpus import sample_states

Row = dict[str, Any]
RADIOGRAPHS, RANDOM_CASES, BATCH = 16, 256, 64

# Model-written, from the training text. They accept t5-small's wrong words, such as "Retusche" for "reticular",
# so they show whether the decoder learnt the translations, and not whether those are good German.
GERMAN = {
    "opacity": "opa[cz]it",
    "ground_glass": "glas",
    "consolidation": "konsolid",
    "nodule": "nodul|knoten",
    "mass": r"\bmasse",
    "linear_opacity": "linear",
    "reticular": r"\breti[kc]ul|\bretu",
    "atelectasis": "le[ck]tas",
    "infiltration": "infiltrat",
    "pneumonia": "entzünd",
    "edema": r"[äöe]dem|pulmonäre\w? dem",
    "fibrosis": "fibros",
    "tuberculosis": "tuberkul",
    "emphysema": "emphys",
    "hernia": "herni",
    "increased_markings": "markierung",
    "cardiomegaly": "vergrößert",
    "effusion": "effusion|pleurale ffnung",
    "pneumothorax": "pneumothora",
    "pleural_thickening": "verdick|uraldicht",
    "left_lung": r"\blink|\bbeide",
    "right_lung": r"\brecht|\bbeide",
    "upper_lobe": r"\bober(en|lob)",
    "middle_lobe": r"\bmitt",
    "lower_lobe": r"\bunter(en|lob)",
    "subpleural": "(sub|unter)pleural",
    "patchy": "fleckig",
    "multiple": r"\bmehr",
    "ill_defined": r"\brand|margen",
}
GERMAN_DENIAL = re.compile(r"\bkein|\bnicht\b|\bnormal|\bklar\b")
GERMAN_SITE = re.compile(r"lunge\b|lungen\b|lungen(feld|lob|paren)|\blobe|pleural(en )?region")


def stated(text: str, lang: str) -> set[str]:
    if lang in LANGUAGES:
        return {name for name, state in read_findings(text, lang).items() if state >= State.UNCERTAIN}
    said = ".".join(sentence for sentence in text.lower().split(".") if not GERMAN_DENIAL.search(sentence))
    found = {name for name, pattern in GERMAN.items() if re.search(pattern, said)}
    return found | ({"opacity"} if GERMAN_SITE.search(said) else set())


def accuracy(truths: Sequence[set[str]], said: Sequence[set[str]], names: Sequence[str]) -> float:
    """The mean balanced accuracy over those of `names` that occur both ways. Any constant report gets 0.5."""
    truth, guess = (np.array([[name in own for own in sets] for name in names]) for sets in (truths, said))
    return float(np.mean([(g[t].mean() + (~g[~t]).mean()) / 2 for t, g in zip(truth, guess, strict=True) if t.std()]))


def m3fm(*parts: object, output: Path) -> str:
    if not output.exists() or (output / ".work").exists():
        line, start = [*map(str, parts), "--output", str(output)], time.process_time()
        print("$ m3fm", shlex.join(line), flush=True)
        if command(line):
            raise SystemExit(1)
        print(f"That took {time.process_time() - start:.0f} CPU-seconds.", flush=True)
    return str(output)


class Examination:
    """
    Three ways to set a model's findings: from the CT slices, from their Chinese reports, or at random for both
    modalities. The last two show a decoder's faults, which the first would hide behind those of the classifier.

    The images are read once, since neither recipe changes what reads them. `drafts` checks that.
    """

    def __init__(self, name: str, data: Path, split: str) -> None:
        self.drafter = Drafter(name)
        self.config = config = self.drafter.model.config
        self.rows, slices = self._read([row for row in convert("cov_ctr", data / "cov_ctr") if row["split"] == split])
        films = [row for row in convert("shenzhen", data / "shenzhen") if row["split"] == split][:RADIOGRAPHS]
        readings, rng = {"ct": slices, "cxr": self._read(films)[1]}, random.Random(0)
        kinds = [("ct", "cxr")[case % 2] for case in range(RANDOM_CASES)]
        anyone = M3FMReading.join([readings[k].rows([rng.randrange(len(readings[k].embeds))]) for k in kinds])
        drawn = [sample_states(config.thresholds[kind], config.denied[kind], rng) for kind in kinds]
        true = [stated(row["report_zh"], "zh") for row in self.rows]
        denials = dict.fromkeys(config.denied["ct"], State.ABSENT)
        told = [denials | dict.fromkeys(names, State.PRESENT) for names in true]
        self.cases = {
            "images": (slices, decide(slices, config)[1], true, ["ct"]),
            "true findings": (slices, self._states(told, ["ct"] * len(told)), true, ["ct"]),
            "random findings": (
                anyone,
                self._states(drawn, kinds),
                [{name for name, state in own.items() if state >= State.UNCERTAIN} for own in drawn],
                kinds,
            ),
        }
        print(
            f"{len(self.rows)} CT slices of '{split}' are read. The findings scored are those that the model assesses."
        )

    def _read(self, rows: list[Row]) -> tuple[list[Row], M3FMReading]:
        seen = [one for group in self.drafter.read(study_from_files(row["images"]) for row in rows) for one in group]
        pairs = [(row, one.reading) for row, one in zip(rows, seen, strict=True) if one.reading is not None]
        pairs = [(row, own) for row, own in pairs if self.config.modalities[own.modality] == row["modality"]]
        return [row for row, _ in pairs], M3FMReading.join([reading for _, reading in pairs])

    def _states(self, cases: list[dict[str, State]], kinds: list[str]) -> torch.Tensor:
        names, assessed = self.config.finding_names, self.config.thresholds
        rows = zip(cases, kinds, strict=True)
        return torch.tensor([[own.get(name, 0) * (name in assessed[kind]) for name in names] for own, kind in rows])

    @torch.inference_mode()
    def drafts(self, drafter: Drafter, case: str, lang: str) -> list[str]:
        model, (reading, states, *_) = drafter.model, self.cases[case]
        pixel_values = drafter.processor(images=self.rows[0]["images"], return_tensors="pt").pixel_values
        torch.testing.assert_close(dict(model.read(pixel_values)), dict(self.drafter.model.read(pixel_values)))
        memory = model.memory(reading.embeds, reading.modality, states.to(model.device))
        ids = [row for part in memory.split(BATCH) for row in model.generate(memory=part, lang=lang)]
        return drafter.processor.batch_decode(ids, skip_special_tokens=True)

    def likeness(self, texts: Sequence[str], lang: str) -> str:
        """To the site's held-out reports, without the stock clauses on what lies outside the lungs."""
        references = [row[f"report_{lang}"] for row in self.rows]
        said, true = ([words(lung_clauses(text, lang), lang) for text in own] for own in (texts, references))
        known = {pair for own in true for pair in pairwise(own)}
        shared = np.mean([pair in known for own in said for pair in pairwise(own)])
        tally = overlap_tally(np.arange(len(texts)), said, true)
        return "{:.2f} | {:.1f}".format(shared, tally.reduce(tally.stats.sum(0)[None])["bleu4",][0])

    def compare(self, name: str) -> None:
        print("model | language | findings from | accuracy | shuffled | site's word pairs | lung BLEU-4 | a draft")
        for title, drafter in (("before", self.drafter), ("after", Drafter(name))):
            for lang in drafter.languages:
                for case, (_, _, truths, kinds) in self.cases.items():
                    texts = self.drafts(drafter, case, lang)
                    said = [stated(text, lang) for text in texts]
                    names = sorted({name for kind in kinds for name in self.config.thresholds[kind]})
                    shuffled = [random.Random(seed).sample(said, len(said)) for seed in range(20)]
                    chance = np.mean([accuracy(truths, own, names) for own in shuffled])
                    likeness = self.likeness(texts, lang) if lang in LANGUAGES and "cxr" not in kinds else "- | -"
                    figures = f"{accuracy(truths, said, names):.3f} | {chance:.3f} | {likeness}"
                    print(f"{title} | {lang} | {case} | {figures} | {texts[len(texts) // 2]}", flush=True)


def style(args: argparse.Namespace, overrides: list[str]) -> None:
    """The site is COV-CTR. Its English is far from the standard wording that the default model writes."""
    reports = args.work / "reports.csv"
    if not reports.exists():
        rows = [row for row in convert("cov_ctr", args.data / "cov_ctr") if row["split"] == "train"]
        kept = ("report_en", "patient", "modality")
        write_manifest(to_dataset({name: row[name] for name in kept} for row in rows), reports)
    output = args.work / f"adapted-{Path(args.model).name}"
    name = m3fm("train", "adapt", "--data", reports, "--init", args.model, *overrides, output=output)
    Examination(args.model, args.data, args.split).compare(name)


def language(args: argparse.Namespace, overrides: list[str]) -> None:
    english = m3fm("data", "compose", "--model", args.model, output=args.work / "english.csv")
    translator = ("--model", "google-t5/t5-small", "--to", "de")
    parallel = m3fm("data", "translate", english, *translator, output=args.work / "parallel.csv")
    output = args.work / f"german-{Path(args.model).name}"
    name = m3fm("train", "language", "--data", parallel, "--init", args.model, *overrides, output=output)
    examination, rows = Examination(args.model, args.data, args.split), read_manifest(parallel)
    true, read = ([stated(text, lang) for text in rows[f"report_{lang}"]] for lang in ("en", "de"))
    names = sorted({name for own in examination.config.thresholds.values() for name in own})
    print(f"The patterns on the translations, against their English: {accuracy(true, read, names):.3f}")
    if missing := set(names) - set().union(*true):
        print(f"{parallel} never states {', '.join(sorted(missing))}: it was composed for another model")
    examination.compare(name)


def labels(args: argparse.Namespace, overrides: list[str]) -> None:
    manifest = m3fm("data", "convert", "shenzhen", args.data / "shenzhen", output=args.work / "shenzhen.csv")
    options = ("--data", manifest, "--sources.0.fraction", 0.1, *overrides)
    drafter = Drafter(m3fm("train", "classifier", *options, output=args.work / "tuberculosis"))
    rows = [row for row in read_manifest(manifest) if row["split"] == args.split]
    records = list(drafter.draft((study_from_files(row["images"]) for row in rows), ()))
    truth = ["tuberculosis" in row["labels"] for row in rows]
    print(f"{len(rows)} images, {sum(truth)} ill; {sum('error' in r for r in records)} refused, and counted as wrong")
    scores = {
        "model": [
            r["findings"]["tuberculosis"] if "findings" in r else not ill for r, ill in zip(records, truth, strict=True)
        ],
        "age alone": [row["age"] or 0 for row in rows],
        "sex alone": [row["sex"] == "M" for row in rows],
    }
    for name, own in scores.items():
        print(
            "{}: AUC {:.3f} ({:.3f}-{:.3f})".format(name, *auc_interval(truth, own, [row["patient"] for row in rows]))
        )


def main() -> None:
    uses = {use.__name__: use for use in (style, labels, language)}
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("use", choices=uses)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--split", default="val", choices=["val", "test"])
    parser.add_argument("--model", help="the checkpoint that style and language start from")
    args, overrides = parser.parse_known_args()
    if args.use != "labels":
        args.model = args.model or default_checkpoint()
    uses[args.use](args, overrides)
    print(f"{time.process_time():.0f} CPU-seconds in all.")


if __name__ == "__main__":
    main()
