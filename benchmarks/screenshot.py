"""Take the README's picture of the demo, with the example radiograph: python benchmarks/screenshot.py [FILE]

Needs the extras `demo` and `test`, Chromium on the PATH, and a Chinese font.
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from m3fm.demo.page import build_page
from m3fm.inference.drafter import Drafter

MAX_BYTES = 300_000


def screenshot(chromium: str, url: str) -> Image.Image:
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        tab = browser.new_page(viewport={"width": 1280, "height": 720}, locale="en")
        tab.goto(url)
        tab.click("body[data-state=idle] #example")
        tab.wait_for_selector("#viewer figure", timeout=120_000)
        tab.mouse.move(0, 0)
        tab.evaluate("document.activeElement.blur()")
        return Image.open(io.BytesIO(tab.screenshot(full_page=True))).convert("RGB")


def main() -> None:
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs" / "demo.png"
    chromium = shutil.which("chromium") or sys.exit("chromium is not on the PATH")
    page = build_page(Drafter())
    try:
        image = screenshot(chromium, page.launch(server_name="127.0.0.1", prevent_thread_lock=True)[1])
    finally:
        page.close(verbose=False)
    image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(png := io.BytesIO(), "png", optimize=True)
    if png.tell() > MAX_BYTES:
        sys.exit(f"the picture has {png.tell():,} bytes, over the limit of {MAX_BYTES:,}")
    target.write_bytes(png.getvalue())
    print(f"{target}: {image.width} x {image.height}, {png.tell():,} bytes")


if __name__ == "__main__":
    main()
