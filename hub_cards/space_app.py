"""A Space's `app.py`. The package and the checkpoint lie beside it."""

import os
from pathlib import Path

from m3fm.demo.page import build_page
from m3fm.inference.drafter import Drafter

demo = build_page(Drafter(str(Path(__file__).parent / "model")))

if __name__ == "__main__":
    demo.launch("0.0.0.0", 7860, tuple(os.environ.get("SPACE_HOST", "").replace(",", " ").split()))
