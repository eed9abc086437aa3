"""Take the README's picture of the worklist: python benchmarks/screenshot.py [FILE] [--model NAME]

It shows the example radiograph. With M3FM_DATA, the list also holds some public studies, whose images are not shown.
Needs the extra `test`, Chromium on the PATH, and a Chinese font.
"""

import argparse
import io
import os
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from m3fm.demo.page import build_page
from m3fm.inference.drafter import Drafter
from m3fm.inference.reporting import example_path

MAX_BYTES = 400_000
OTHERS = {
    "dicom/chest_cr_jpeg.dcm": 1,
    "ct_scans/tumour_1*": 1,
    "shenzhen/**/CHNCXR_*_0.jpg": 3,
    "shenzhen/**/CHNCXR_*_1.jpg": 1,
}


def screenshot(chromium: str, url: str, files: list[Path]) -> Image.Image:
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        tab = browser.new_page(viewport={"width": 1400, "height": 820}, locale="en")
        tab.set_default_timeout(300_000)
        tab.goto(url)
        tab.wait_for_selector("#drop")
        tab.set_input_files("#files", files)
        tab.wait_for_selector(f"#list li:nth-child({len(files)}) a .badge:not(.waiting)")
        tab.click(f"#list a:has-text('{files[0].name}')")
        tab.wait_for_selector(f"#scan img[alt='{files[0].name}']")
        tab.mouse.move(0, 0)
        tab.evaluate("document.activeElement.blur()")
        return Image.open(io.BytesIO(tab.screenshot())).convert("RGB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).parents[1] / "docs" / "demo.png")
    parser.add_argument("--model")
    args = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on the PATH")
    files = [Path(example_path())]
    if data := os.environ.get("M3FM_DATA"):
        files += [path for pattern, count in OTHERS.items() for path in sorted(Path(data).glob(pattern))[:count]]
    with build_page(Drafter(args.model)).start() as demo:
        image = screenshot(chromium, demo.url, files)
    image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(png := io.BytesIO(), "png", optimize=True)
    if png.tell() > MAX_BYTES:
        sys.exit(f"the picture has {png.tell():,} bytes, over the limit of {MAX_BYTES:,}")
    args.file.write_bytes(png.getvalue())
    print(f"{args.file}: {image.width} x {image.height}, {png.tell():,} bytes")


if __name__ == "__main__":
    main()
