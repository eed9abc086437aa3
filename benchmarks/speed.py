"""Time report generation beside what a user would build instead.

python benchmarks/speed.py DATA [CASE...] [--rounds 3]

The baseline is transformers' VisionEncoderDecoderModel: ViT-B/16 and a 3-layer BERT decoder with 8,000 tokens.
"""

import argparse
import operator
import os
import subprocess
import sys
from functools import cache, partial
from itertools import cycle
from unittest import mock

import timm
import torch
from public_sets import rows_of
from sklearn.metrics import roc_auc_score
from timing import DEVICE, Job, race, radiographs, run_cases
from transformers import BertConfig, VisionEncoderDecoderConfig, VisionEncoderDecoderModel, ViTConfig, pipeline

import m3fm
from m3fm.inference.drafter import Drafter
from m3fm.inference.studies.discovery import find_studies
from m3fm.precision import fp32_matmul_fallback

TOKENS = {"min_new_tokens": 80, "max_new_tokens": 80}
BASELINE_TOKENS = TOKENS | {"decoder_start_token_id": 2, "eos_token_id": 1}
LARGE_BATCH = 512 if DEVICE == "cuda" else 16


@cache
def baseline(dtype: torch.dtype) -> VisionEncoderDecoderModel:
    decoder = BertConfig(vocab_size=8000, num_hidden_layers=3)
    model = VisionEncoderDecoderModel(VisionEncoderDecoderConfig.from_encoder_decoder_configs(ViTConfig(), decoder))
    return model.eval().to(DEVICE, dtype)


@cache
def paper_model(dtype: torch.dtype) -> m3fm.M3FMForReportGeneration:
    return m3fm.M3FMForReportGeneration(m3fm.M3FMConfig()).eval().to(DEVICE, dtype)


def bound(model: m3fm.M3FMForReportGeneration, pixels: torch.Tensor, rows: int) -> None:
    """The encoder, and the decoder's matrix products with nothing between them."""
    layers = [module.weight for module in model.decoder.layers.modules() if isinstance(module, torch.nn.Linear)]
    products = [(pixels.new_ones(rows, w.shape[1]), w) for w in [*layers, model.decoder.embed_tokens.weight]]
    model.m3fm.vision_tokens(pixels)
    with fp32_matmul_fallback(pixels, rows):
        for inputs, weight in products * TOKENS["max_new_tokens"]:
            torch.nn.functional.linear(inputs, weight)


def paper_size(args: argparse.Namespace, dtype: torch.dtype) -> None:
    ours, theirs = paper_model(dtype), partial(baseline(dtype).generate, **BASELINE_TOKENS)
    for batch, beams in ((1, 1), (1, 3), (LARGE_BATCH, 1)):
        pixels = torch.randn(batch, 3, 224, 224, device=DEVICE, dtype=dtype)
        jobs: dict[str, Job] = {
            "M3FM": partial(ours.generate, pixels, "en", num_beams=beams, **TOKENS),
            "baseline": partial(theirs, pixels, num_beams=beams),
            "bound": partial(bound, ours, pixels, batch * beams),
        }
        if batch * beams == 1:
            jobs["baseline, static cache"] = partial(theirs, pixels, cache_implementation="static")
        slow = batch > 1 and DEVICE == "cpu"
        title = f"M3FMConfig(), {dtype}, 80 tokens, batch {batch}, {beams} beams"
        race(title, jobs, max(args.rounds - slow, 1), warm=not slow)


def compiled(args: argparse.Namespace) -> None:
    for dtype in (torch.float32, torch.bfloat16):
        theirs, pixels = baseline.__wrapped__(dtype), torch.randn(1, 3, 224, 224, device=DEVICE, dtype=dtype)
        theirs.decoder.compile()
        jobs: dict[str, Job] = {
            "M3FM": partial(paper_model(dtype).generate, pixels, "en", **TOKENS),
            "baseline, static cache and torch.compile": partial(
                theirs.generate, pixels, cache_implementation="static", **BASELINE_TOKENS
            ),
        }
        race(f"M3FMConfig(), {dtype}, 80 tokens, batch 1", jobs, args.rounds)


def default(args: argparse.Namespace) -> None:
    drafter, paths = Drafter(), cycle(radiographs(args.data))
    model, processor = drafter.model, drafter.processor
    pipe = pipeline("report-generation", model=m3fm.default_checkpoint())
    pixels = torch.randn(1, 3, 224, 224, device=DEVICE)
    classifier = timm.create_model("densenet121", in_chans=1, num_classes=18).eval().to(DEVICE)  # torchxrayvision's
    jobs: dict[str, Job] = {
        "file to both reports and the scores": lambda: list(drafter.draft(find_studies([next(paths)]), ["en", "zh"])),
        "file to English, generate": lambda: processor.batch_decode(
            model.generate(**processor(images=next(paths), return_tensors="pt"), lang="en")
        ),
        "file to English, pipeline": lambda: pipe(next(paths), lang="en"),
        "DenseNet-121, a forward pass in fp32": partial(classifier, pixels[:, :1]),
        "baseline, bf16": partial(baseline(torch.bfloat16).generate, pixels.bfloat16(), **BASELINE_TOKENS),
        "our encoder alone, in fp32": partial(model.m3fm.vision_tokens, pixels),
    }
    race("The default checkpoint, one image at a time", jobs, 5 * args.rounds)


def cold(args: argparse.Namespace) -> None:
    run = partial(subprocess.run, check=True, capture_output=True)
    script = "from transformers import AutoModel, Dinov2Model"
    jobs: dict[str, Job] = {
        "import transformers": partial(run, [sys.executable, "-c", script]),
        "m3fm report": partial(run, [sys.executable, "-m", "m3fm.cli", "report", radiographs(args.data)[0]]),
        "m3fm --help": partial(run, [sys.executable, "-m", "m3fm.cli", "--help"]),
    }
    m3fm.default_checkpoint()
    race("A cold start", jobs, args.rounds, warm=False)


def same_answers(args: argparse.Namespace) -> None:
    """The fast path beside full precision, and beside itself one study at a time, on `val`."""
    drafter, names = Drafter(), ("rsna", "shenzhen", "iq_oth", "cov_ctr")
    rows = [row for name in names for row in rows_of(args.data, name, "val")]

    def records(paths: list[str]) -> list[dict]:
        return [record for record in drafter.draft(find_studies(paths), []) if "error" not in record]

    def decisions(found: list[dict]) -> list[tuple]:
        keys = ("finding", "certainty", "side", "zone")
        return [(r["priority"], [[one[key] for key in keys] for one in r["observations"]]) for r in found]

    paths = [row["images"][0] for row in rows]
    fast = records(paths)
    paths = [record["input"] for record in fast]
    alone = [record for path in paths[::10] for record in records([path])]
    with mock.patch.dict(os.environ, M3FM_FULL_PRECISION="1"):
        full = records(paths)
    print(f"As in full precision: {sum(map(operator.eq, decisions(fast), decisions(full)))} of {len(fast)} studies")
    print(f"As alone: {sum(map(operator.eq, decisions(fast[::10]), decisions(alone)))} of {len(alone)} studies")
    gaps = [
        abs(a["findings"][name] - b["findings"][name])
        for a, b in zip(fast, full, strict=True)
        for name in a["findings"]
    ]
    print(f"The largest change in a probability: {max(gaps):.4f}")
    by_path = {row["images"][0]: row for row in rows}
    for name in ("abnormal", "tuberculosis", "covid_19"):
        known = [
            i
            for i, r in enumerate(fast)
            if name in r["findings"] and name in by_path[r["input"]]["labels"] + by_path[r["input"]]["absent"]
        ]
        truth = [name in by_path[paths[i]]["labels"] for i in known]
        if len(set(truth)) == 2:
            aucs = [roc_auc_score(truth, [found[i]["findings"][name] for i in known]) for found in (fast, full)]
            print("AUC of {}: {:.4f}, and in full precision {:.4f}".format(name, *aucs))


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    run_cases(
        __doc__,
        {
            "fp32": partial(paper_size, dtype=torch.float32),
            "bf16": partial(paper_size, dtype=torch.bfloat16),
            "compiled": compiled,
            "default": default,
            "cold": cold,
            "answers": same_answers,
        },
    )
