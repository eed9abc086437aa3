"""Time each command at two sizes, ten times apart, beside the least work that it needs.

python benchmarks/sizes.py DATA [CASE...] [--rounds 3]

A command's time includes loading the model, but not the imports. The large size runs once.
"""

import argparse
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pydicom
import torch
from PIL import Image
from pydicom.data import get_testdata_file
from timing import DEVICE, Job, command, race, radiographs, run_cases

from m3fm.data.converters.registry import convert
from m3fm.inference.drafter import Drafter

drafter = cache(Drafter)


@torch.inference_mode()
def encode(count: int) -> None:
    for batch in torch.zeros(count, 3, 1, 1, device=DEVICE).split(drafter().batch_size):
        drafter().model.m3fm.vision_tokens(batch.expand(-1, -1, 224, 224))


def beside_encoder(title: str, count: int, rounds: int, **commands: list[str]) -> None:
    encode(1)
    jobs: dict[str, Job] = {"bare encoder": partial(encode, count)}
    jobs |= {f"m3fm {name}": partial(command, name, "--json", *paths) for name, paths in commands.items()}
    race(f"{count} {title}", jobs, rounds, warm=False)


def archive(args: argparse.Namespace) -> None:
    for count, rounds in ((50, args.rounds), (500, 1)):
        paths = radiographs(args.data)[:count]
        beside_encoder("radiographs of 320 px", count, rounds, report=paths, classify=paths)


def series(args: argparse.Namespace) -> None:
    slices = [pydicom.dcmread(path) for path in sorted((args.data / "dicom" / "ct_series").iterdir())]
    for count, rounds in ((30, args.rounds), (300, 1)):
        with tempfile.TemporaryDirectory() as folder:
            for number in range(count):
                scan = slices[number * len(slices) // count]
                scan.SOPInstanceUID, scan.InstanceNumber = pydicom.uid.generate_uid(), number
                scan.ImagePositionPatient[2] = -number
                scan.save_as(Path(folder, f"{number}.dcm"))
            beside_encoder("CT slices of one series", count, rounds, report=[folder])


def large_dicom(args: argparse.Namespace) -> None:
    scan = pydicom.dcmread(get_testdata_file("RG1_UNCR.dcm"))
    pixels = np.asarray(Image.fromarray(scan.pixel_array).resize((3000, 3000), Image.Resampling.BILINEAR))
    scan.set_pixel_data(pixels, scan.PhotometricInterpretation, scan.BitsStored)
    for count, rounds in ((5, args.rounds), (50, 1)):
        with tempfile.TemporaryDirectory() as folder:
            paths = [str(Path(folder, f"{number}.dcm")) for number in range(count)]
            for path in paths:
                scan.save_as(path)
            beside_encoder("uncompressed DICOM radiographs of 3,000 px", count, rounds, report=paths)


def tokenizer(args: argparse.Namespace) -> None:
    rows, processor = convert("cov_ctr", args.data / "cov_ctr"), drafter().processor
    for count in (1_000, 10_000):
        texts = ([*rows["report_en"], *rows["report_zh"]] * 7)[:count]
        jobs: dict[str, Job] = {
            "bare tokenizers library": partial(processor.tokenizer.backend_tokenizer.encode_batch_fast, texts),
            "processor": partial(processor, text=texts, return_tensors="pt"),
        }
        race(f"{count} reports", jobs, args.rounds, warm=False)


def conversion(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for count in (2_000, 20_000):
            (images := Path(folder, str(count), "images")).mkdir(parents=True)
            lines = ["Image Index,Finding Labels,Patient ID"]
            for number in range(count):
                (images / f"{number}.png").touch()
                lines.append(f"{number}.png,{('No Finding', 'Edema|Mass')[number % 2]},{number // 3}")
            (images.parent / "Data_Entry_2017.csv").write_text("\n".join(lines), "utf-8")
            words = ("data", "convert", "nih", str(images.parent), "-o", str(images.parent / "manifest.csv"))
            race(f"{count} rows in NIH's layout", {"m3fm data convert": partial(command, *words)}, 1, warm=False)


if __name__ == "__main__":
    cases = (archive, series, large_dicom, tokenizer, conversion)
    run_cases(__doc__, {case.__name__: case for case in cases})
