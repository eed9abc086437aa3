"""Time and memory to read and check a manifest of MIMIC-CXR's size. Linux only: python benchmarks/conversion.py"""

import argparse
import csv
import re
import tempfile
import time
from pathlib import Path

from m3fm.data.checks.manifest import cheap_faults
from m3fm.data.converters.registry import draw_split
from m3fm.data.manifest.reader import read_manifest

REPORT = "The lungs are clear, and the heart is of normal size. There is no effusion or pneumothorax. " * 4


def private_megabytes() -> float:
    """Memory that the process holds itself. The system may drop a mapped file's pages, so they do not count."""
    return int(re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def write(path: Path, rows: int) -> None:
    """Each split's rows name one real file, so that the cheap checks find nothing."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "report_en", "labels", "patient", "split", "view"])
        for row in range(rows):
            patient = f"{row // 6:08}"
            split = draw_split(patient, 0)
            writer.writerow(
                [f"{split}.jpg", f"{row}. {REPORT}", ("No Finding", "edema|mass")[row % 2], patient, split, "PA"]
            )
    for split in ("train", "val", "test"):
        path.with_name(f"{split}.jpg").touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[37_700, 377_000])
    print("rows | file MB | read, wall s | read, CPU s | MB added by reading | cheap checks, CPU s")
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "manifest.csv")
            write(path, rows)
            before, wall, start = private_megabytes(), time.perf_counter(), time.process_time()
            dataset = read_manifest(path)
            wall, read, added = time.perf_counter() - wall, time.process_time(), private_megabytes() - before
            if faults := cheap_faults(dataset):
                raise SystemExit(str(faults[0]))
            size, checks = path.stat().st_size / 2**20, time.process_time() - read
            print(f"{len(dataset)} | {size:.0f} | {wall:.1f} | {read - start:.1f} | {added:.0f} | {checks:.1f}")


if __name__ == "__main__":
    main()
