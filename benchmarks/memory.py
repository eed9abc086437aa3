"""Peak memory of `m3fm report` on many images and on long series, and how fast it refuses oversized files.

    python benchmarks/memory.py [--model NAME | --reading-only]

Linux only. Inputs are copies of one radiograph and of one series from M3FM_DATA, in a temporary folder.
`--reading-only` finds, decodes and resizes the same inputs without a model.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CAP_BYTES = 2 * 10**9
SLICES = 1_000


def work(path: str, args: argparse.Namespace) -> None:
    """Run in a process of its own, and print its peak. `ru_maxrss` would start from the parent's."""
    if args.reading_only:
        from m3fm.inference.studies.discovery import find_studies
        from m3fm.processing.imaging.geometry import to_square

        for study in list(find_studies([path])):
            for view in study.load():
                to_square(view.grey, 224)
    else:
        from m3fm.cli import main

        if main(["report", path, "-o", f"{path}.jsonl", *(["--model", args.model] if args.model else [])]):
            sys.exit(f"some studies in {path} failed")
    print(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(title: str, path: Path) -> float:
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, *sys.argv, "--child", str(path)])) * 1024 / 1e6
    print(f"{title}: {peak:.0f} MB, {time.perf_counter() - start:.0f} s", flush=True)
    return peak


def many_images(data: Path, scratch: Path) -> None:
    content, peaks = min((data / "nih").rglob("*.jpg")).read_bytes(), []
    for count in (500, 5_000):
        (folder := scratch / f"images_{count}").mkdir()
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes(content)
        peaks.append(measure(f"{count} radiographs", folder))
    print(f"ratio: {peaks[1] / peaks[0]:.2f}")


def long_series(data: Path, scratch: Path) -> None:
    import nibabel
    import numpy as np
    import pydicom

    sources = [pydicom.dcmread(path) for path in sorted((data / "dicom/ct_series").iterdir())]
    voxels = np.empty((sources[0].Columns, sources[0].Rows, SLICES), np.int16, order="F")
    (folder := scratch / "series").mkdir()
    for number in range(SLICES):
        source = sources[number * len(sources) // SLICES]
        source.SOPInstanceUID, source.ImagePositionPatient = pydicom.uid.generate_uid(), [0, 0, -number / 4]
        source.save_as(folder / f"{number}.dcm")
        voxels[..., number] = source.pixel_array.T + float(source.RescaleIntercept)
    nibabel.Nifti1Image(voxels, np.diag([-1, -1, -0.25, 1])).to_filename(scratch / "series.nii.gz")
    measure(f"{SLICES} DICOM slices", folder)
    measure(f"{SLICES} NIfTI slices, gzipped", scratch / "series.nii.gz")


def refusals(scratch: Path) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
    from containers import write_oversized

    for path in write_oversized(scratch / "oversized"):
        start = time.perf_counter()
        result = subprocess.run(
            [sys.executable, "-c", "from m3fm.cli import main; main()", "report", str(path)],
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES)),
        )
        if "too large" not in result.stdout:
            sys.exit(f"{path.name} was not refused as too large: {result.stdout}{result.stderr}")
        print(f"{path.name}: refused in {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model")
    parser.add_argument("--reading-only", action="store_true")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        work(arguments.child, arguments)
    else:
        with tempfile.TemporaryDirectory() as temporary:
            refusals(Path(temporary))
            many_images(Path(os.environ["M3FM_DATA"]), Path(temporary))
            long_series(Path(os.environ["M3FM_DATA"]), Path(temporary))
