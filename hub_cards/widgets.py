"""A card's widget examples: images that the publisher names, with what the model writes for them."""

import io
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from ..checkpoint import WIDGETS
from ..inference.drafter import Drafter
from ..inference.outputs.formats import NOTICE
from ..inference.reporting import example_path
from ..inference.studies.study import Study, View
from ..processing.imaging.geometry import to_square
from ..processing.io.images import read_grey

logger = logging.getLogger(__name__)

SIZE = 448


class Widget(NamedTuple):
    name: str
    png: bytes
    output: str

    def metadata(self) -> dict[str, Any]:
        return {"src": self.name, "example_title": Path(self.name).stem, "output": {"text": self.output}}


def record_widgets(drafter: Drafter, images: Sequence[Path] | None) -> list[Widget]:
    """With `images` None, the package's example, unless the model refuses it. Only an image's pixels are kept."""
    widgets = []
    for number, path in enumerate([Path(example_path())] if images is None else images, 1):
        picture = Image.fromarray((255 * to_square(read_grey(path), SIZE)).round().astype("uint8"))
        (record,) = drafter.draft([_study(picture)], drafter.languages)
        if "error" not in record:
            picture.save(png := io.BytesIO(), "PNG", optimize=True)
            lines = [NOTICE, *(f"[{lang}] {report}" for lang, report in record["reports"].items())]
            if not record["reports"]:
                lines += [f"{name} {score:.2f}" for name, score in record["findings"].items()]
            widgets.append(Widget(WIDGETS.replace("*", str(number)), png.getvalue(), "\n".join(lines)))
        elif images is None:
            logger.warning("The model refuses the example radiograph, so the card has no widget. Name an image for it.")
        else:
            raise ValueError(f"{path}: {record['error']}")
    return widgets


def _study(picture: Image.Image) -> Study:
    return Study("widget", [], lambda: [View("widget", read_grey(picture))])
