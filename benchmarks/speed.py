"""Time report generation beside what a user would build instead.

python benchmarks/speed.py DATA [CASE...] [--rounds 3]

The baseline is transformers' VisionEncoderDecoderModel: ViT-B/16 and a 3-layer BERT decoder with 8,000 tokens.
"""

import argparse
import subprocess
import sys
from functools import cache, partial
from itertools import cycle

import torch
from timing import DEVICE, Job, race, radiographs, run_cases
from transformers import BertConfig, VisionEncoderDecoderConfig, VisionEncoderDecoderModel, ViTConfig, pipeline

import m3fm
from m3fm.checkpoint import load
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
    jobs: dict[str, Job] = {
        "file to English, generate": lambda: processor.batch_decode(
            model.generate(processor(images=next(paths), return_tensors="pt").pixel_values, lang="en")
        ),
        "file to English, pipeline": lambda: pipe(next(paths), lang="en"),
        "file to English, as m3fm report": lambda: list(drafter.draft(find_studies([next(paths)]), ["en"])),
        "both languages and probabilities": lambda: list(drafter.draft(find_studies([next(paths)]), ["en", "zh"])),
        "baseline, fp32": partial(baseline(torch.float32).generate, pixels, **BASELINE_TOKENS),
        "bound: the encoder": partial(model.m3fm.vision_tokens, pixels),
    }
    race("The default checkpoint, one image at a time", jobs, 3 * args.rounds)


def cold(args: argparse.Namespace) -> None:
    run = partial(subprocess.run, check=True, capture_output=True)
    script = (
        "from transformers import AutoModel; AutoModel.from_pretrained('facebook/dinov2-small', local_files_only=True)"
    )
    jobs: dict[str, Job] = {
        "import transformers and load the backbone": partial(run, [sys.executable, "-c", script]),
        "m3fm report": partial(run, [sys.executable, "-m", "m3fm.cli", "report", radiographs(args.data)[0]]),
        "m3fm --help": partial(run, [sys.executable, "-m", "m3fm.cli", "--help"]),
    }
    m3fm.default_checkpoint()
    race("A cold start", jobs, args.rounds, warm=False)


def batch_dependence(args: argparse.Namespace) -> None:
    paths = radiographs(args.data)[:48]
    reports: dict[tuple[torch.dtype, int], list[dict | None]] = {}
    for dtype in (torch.float32, torch.bfloat16):
        drafter = Drafter(load(dtype=dtype), DEVICE)
        together = drafter.draft(find_studies(paths), drafter.languages)
        alone = (next(drafter.draft(find_studies([path]), drafter.languages)) for path in paths)
        reports[dtype, 0], reports[dtype, 1] = ([record.get("reports") for record in run] for run in (together, alone))
        by_batch, by_type = (
            sum(a != b for a, b in zip(reports[dtype, 0], other, strict=True))
            for other in (reports[dtype, 1], reports[torch.float32, 0])
        )
        print(f"{dtype}: of {len(paths)} studies, {by_batch} change with their batch, and {by_type} differ from fp32")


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
            "batches": batch_dependence,
        },
    )
