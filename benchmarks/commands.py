"""Run the `m3fm` command from a benchmark, unless its output is there already."""

import shlex
import time
from pathlib import Path

from m3fm.cli import main as command


def m3fm(*parts: object, output: Path) -> str:
    if not output.exists() or (output / ".work").exists():
        line, start = [*map(str, parts), "--output", str(output)], time.process_time()
        print("$ m3fm", shlex.join(line), flush=True)
        if command(line):
            raise SystemExit(1)
        print(f"That took {time.process_time() - start:.0f} CPU-seconds.", flush=True)
    return str(output)
