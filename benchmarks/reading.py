"""CPU time from files to the model's squares, against an earlier checkout, and how far the squares differ.

    python benchmarks/reading.py DATA --against FOLDER

FOLDER holds the package `m3fm` of commit 73e1d49, as `pip install --no-deps --target FOLDER` leaves it. The inputs
are a CT of 300 slices and DICOM radiographs of 3,000 px, made from DATA in a temporary folder.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image

SLICES, FILMS, FILM_SIDE, SIZE = 300, 8, 3000, 224


def write_scan(data: Path, folder: Path) -> None:
    sources = [pydicom.dcmread(path) for path in sorted((data / "dicom/ct_series").iterdir())]
    for number in range(SLICES):
        source = sources[number * len(sources) // SLICES]
        source.SOPInstanceUID, source.ImagePositionPatient = pydicom.uid.generate_uid(), [0, 0, -number]
        source.save_as(folder / f"{number}.dcm")


def write_films(data: Path, folder: Path) -> None:
    film = pydicom.dcmread(data / "dicom/chest_cr_jpeg.dcm")
    film.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    for number, path in enumerate(sorted((data / "shenzhen/CXR_png").iterdir())[:FILMS]):
        grey = np.asarray(Image.open(path).convert("F").resize((FILM_SIDE, FILM_SIDE), Image.Resampling.BILINEAR))
        del film.PixelData
        film.set_pixel_data((grey * 16).astype(np.uint16), "MONOCHROME2", 12)
        film.update({"StudyInstanceUID": pydicom.uid.generate_uid(), "WindowCenter": 2048, "WindowWidth": 3800})
        film.save_as(folder / f"{number}.dcm")


def read(folder: Path, is_earlier: bool) -> None:
    """Each version as its `Drafter` reads, in a process of its own. The first pass pays for the imports."""
    studies, imaging = ("inference", "processing") if is_earlier else ("inference.studies", "processing.imaging")
    find_studies = import_module(f"m3fm.{studies}.discovery").find_studies
    to_square = import_module(f"m3fm.{imaging}.geometry").to_square
    prepare = import_module("m3fm.processing.reading").read_grey if is_earlier else np.asarray
    for path in (min(folder.iterdir()), folder):
        started = time.process_time()
        squares = [to_square(prepare(view.grey), SIZE) for study in find_studies([path]) for view in study.load()]
    print(time.process_time() - started)
    np.save(folder.with_suffix(f".{is_earlier}.npy"), squares)


def compare(title: str, folder: Path, args: argparse.Namespace) -> None:
    seconds: dict[bool, list[float]] = {True: [], False: []}
    for is_earlier in [True, False] * args.rounds:
        command = [sys.executable, *sys.argv, "--child", str(folder), *["--earlier"] * is_earlier]
        path = {"PYTHONPATH": str(args.against)} if is_earlier else {}
        seconds[is_earlier].append(float(subprocess.check_output(command, env=os.environ | path)))
    earlier, now = (statistics.median(seconds[key]) for key in (True, False))
    gap = np.abs(np.load(folder.with_suffix(".True.npy")) - np.load(folder.with_suffix(".False.npy"))).max()
    print(f"{title}: {now:.2f} s against {earlier:.2f} s, {earlier / now:.1f}x; squares differ by {gap:.0e} at most")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--against", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--earlier", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        read(arguments.child, arguments.earlier)
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        for name, write in ((f"{SLICES} CT slices", write_scan), (f"{FILMS} radiographs", write_films)):
            Path(scratch, name).mkdir()
            write(arguments.data, Path(scratch, name))
            compare(name, Path(scratch, name), arguments)
