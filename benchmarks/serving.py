"""The rate and memory of `m3fm serve`, fed by C-STORE, beside `m3fm report` on the same files.

python benchmarks/serving.py [--studies 1000] [--side 1024] [--model NAME]

The studies are NIH radiographs from $M3FM_DATA, enlarged and saved as 16-bit DICOM. The time to start is left out on
both sides. The sender runs on the same machine, and the list is asked for as often as an open page does.
"""

import argparse
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import psutil
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pynetdicom import AE, _config

M3FM = [sys.executable, "-m", "m3fm.cli"]
STORAGE = uid.DigitalXRayImageStorageForPresentation
POLL_SECONDS = 0.7
PARTS = 5


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float


def write_studies(folder: Path, count: int, side: int) -> list[Path]:
    folder.mkdir()
    films = sorted(Path(os.environ["M3FM_DATA"], "nih").rglob("*.jpg"))
    for number, film in enumerate(islice(cycle(films), count)):
        data = Dataset()
        data.file_meta = FileMetaDataset()
        data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        data.SOPClassUID, data.Modality, data.PatientID = STORAGE, "DX", str(number)
        data.StudyInstanceUID, data.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
        grey = np.asarray(Image.open(film).convert("L").resize((side, side)), np.uint16) * 16
        data.set_pixel_data(grey, "MONOCHROME2", 12)
        data.save_as(folder / f"{number:05}.dcm", enforce_file_format=True)
    return sorted(folder.iterdir())


def report(path: Path, options: list[str]) -> Cost:
    before = os.times()
    done = subprocess.run([*M3FM, "report", str(path), "--json", *options], capture_output=True, text=True)
    after = os.times()
    if '"reports"' not in done.stdout:
        sys.exit(done.stderr or done.stdout)
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(after.elapsed - before.elapsed, cpu)


def send(paths: list[Path], port: int) -> None:
    _config.STORE_SEND_CHUNKED_DATASET = True  # the files go as they are, without being parsed
    entity = AE("BENCHMARK")
    entity.add_requested_context(STORAGE, uid.ExplicitVRLittleEndian)
    link = entity.associate("127.0.0.1", port, ae_title="M3FM")
    link.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for path in paths:
        if link.send_c_store(path).get("Status") != 0:
            raise ConnectionError("an image was refused")
    link.release()


def serve(paths: list[Path], store: Path, options: list[str]) -> tuple[Cost, list[tuple[int, float]], int]:
    """The cost of all but the first study, the resident MB by studies drafted, and how many were refused."""
    command = [*M3FM, "serve", str(store), "--port", "0", "--dicom-port", "0", "--settle", "0", *options]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url, port = re.search(r"(http\S+/);.*:(\d+) ", server.stdout.readline()).groups()
            client = httpx.Client(base_url=url, trust_env=False, timeout=60)
            memory: list[tuple[int, float]] = []

            def feed(some: list[Path], total: int) -> tuple[Cost, int]:
                (sender := threading.Thread(target=send, args=(some, int(port)))).start()
                while True:
                    time.sleep(POLL_SECONDS)
                    is_sent, counts = not sender.is_alive(), client.get("api/studies").json()["counts"]
                    memory.append((counts["all"] - counts["queued"], server.memory_info().rss / 1e6))
                    if is_sent and counts["all"] < total:
                        sys.exit("the transfer broke off")
                    if memory[-1][0] == total:
                        return Cost(time.perf_counter(), sum(server.cpu_times()[:2])), counts.get("failed", 0)

            start, _ = feed(paths[:1], 1)
            end, failed = feed(paths[1:], len(paths))
            return Cost(*np.subtract(end, start)), memory, failed
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--side", type=int, default=1024, help="of each image, in pixels")
    parser.add_argument("--model")
    args = parser.parse_args()
    options = ["--model", args.model] if args.model else []

    with tempfile.TemporaryDirectory() as scratch:
        paths = write_studies(Path(scratch, "studies"), args.studies, args.side)
        served, memory, failed = serve(paths, Path(scratch, "store"), options)
        reported = Cost(*np.subtract(report(paths[0].parent, options), report(paths[0], options)))

    count = args.studies - 1
    print(f"{args.studies:,} radiographs of {args.side} px, on {os.cpu_count()} cores. The model refused {failed}.\n")
    print("| | Studies a second | CPU seconds a study |\n|---|---|---|")
    for name, cost in (("`m3fm report`", reported), ("`m3fm serve`", served)):
        print(f"| {name} | {count / cost.seconds:.1f} | {cost.cpu_seconds / count:.3f} |")
    rate, cpu_rate = np.divide(reported, served)
    print(f"| `serve`'s rate, against `report`'s | {rate:.0%} | {cpu_rate:.0%} by CPU time |\n")

    ends = [args.studies * part // PARTS for part in range(1, PARTS + 1)]
    peaks = [max(size for done, size in memory if done <= end) for end in ends]
    print(f"| Studies drafted | {' | '.join(f'{end:,}' for end in ends)} |\n|---{'|---' * PARTS}|")
    print(f"| `serve`'s peak memory so far, MB | {' | '.join(f'{peak:,.0f}' for peak in peaks)} |")


if __name__ == "__main__":
    main()
