"""COVID-19-CT-CXR: figures from papers, their panels' places, and their captions."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from ..manifest.tables import Cells
from .folder import DatasetFolder, stem


def covid_19_ct_cxr(source: DatasetFolder, panels: Path | None = None) -> Iterator[Cells]:
    """One record a panel, with its figure's caption. Panels that are not files yet are cut out and saved in `panels`.

    The article stands for the patient. There is no label, since a paper on COVID-19 also shows other diseases.
    """
    captions = {}
    for figure in source.json(source.need("*litcovid.released.text.json", "*litcovid*figure_text.json")):
        caption = next((passage["text"] for passage in figure["text"] if "file" in passage["infons"]), None)
        captions[figure["pmcid"], stem(figure["url"])] = caption
    for figure in source.json(source.need("*litcovid.released.image.json")):
        article, name = figure["pmcid"], stem(figure["url"])
        whole = [path for path in source.images(f"{article}_{name}") if Path(path).stat().st_size]
        shared = {"report_en": captions.get((article, name)), "patient": article}
        if figure.get("label") in ("ct", "cxr") and "box" not in figure:
            yield shared | {"images": whole, "modality": figure["label"]}
        for panel in figure.get("box", ()):
            if panel["label"] in ("ct", "cxr"):
                left, top, right, bottom = (int(panel[side]) for side in ("xtl", "ytl", "xbr", "ybr"))
                suffix = f"_{left}x{top}_{right}x{bottom}"
                images = source.images(f"{article}_{name}{suffix}")
                if whole and not images:
                    images = [_cut(Path(whole[0]), (left, top, right, bottom), suffix, panels)]
                yield shared | {"images": images, "modality": panel["label"]}


def _cut(figure: Path, corners: tuple[int, int, int, int], suffix: str, panels: Path | None) -> str:
    if panels is None:
        raise ValueError(f"{figure} holds several panels; give --panels, a folder to save them in")
    path = Path(panels).resolve() / f"{figure.stem}{suffix}.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    with Image.open(figure) as image:
        image.crop(corners).convert("L").save(path)
    return str(path)
