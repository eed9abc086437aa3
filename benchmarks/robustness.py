"""What a checkpoint does with pictures that are spoiled, of another look, or of no chest at all.

python benchmarks/robustness.py DATA --split val [--model NAME]
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pydicom
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from public_sets import arguments, auc, rows_of, show
from pydicom.data import get_testdata_file

from m3fm.decision.study_messages import CHILD, MIRRORED
from m3fm.inference.drafter import Drafter
from m3fm.inference.studies.study import Study, View

Change = Callable[[Image.Image], Image.Image]
EACH_SET = 12


def marked(image: Image.Image) -> Image.Image:
    image = ImageOps.expand(image, (60, 15, 25, 70))
    ImageDraw.Draw(image).text((image.width - 20, 8), "L", fill=255, font_size=18)
    return image


# Ways in which another hospital's radiographs may differ. Training uses none of them.
LOOKS: dict[str, Change] = {
    "as it is": lambda image: image,
    "equalised": ImageOps.equalize,
    "collimated, with a marker": marked,
    "posterised and sharpened": lambda image: ImageOps.posterize(image, 5).filter(ImageFilter.SHARPEN),
}
TO_PUT_RIGHT: dict[str, Change] = {
    "inverted": ImageOps.invert,
    "turned by 90°": lambda image: image.rotate(90, expand=True),
    "upside down": lambda image: image.rotate(180),
}
TO_REFUSE: dict[str, Change] = {
    "top half": lambda image: image.crop((0, 0, image.width, image.height // 2)),
    "one side": lambda image: image.crop((0, 0, image.width // 2, image.height)),
    "four in one": lambda image: Image.fromarray(np.tile(image, (2, 2))),
}
SCANS = {
    "head or abdominal CT": ("693_UNCR", "J2K_pixelrep_mismatch", "explicit_VR-UN", "eCT_Supplemental", "bad_sequence"),
    "MRI": ("MR-SIEMENS-DICOM-WithOverlays", "MR2_UNCR", "MR_small", "emri_small"),
    "ultrasound or scintigraphy": ("US1_UNCR", "OBXXXX1A", "gdcm-US-ALOKA-16", "color-pl", "JPEG-LL"),
    "limb": ("RG3_UNCR",),
}
WINDOWS = ((-600, 1500), (40, 400), (300, 1500))


def other_pictures() -> Iterator[tuple[str, str, object]]:
    """They come with pydicom, pydicom-data and matplotlib. None was trained on."""
    for kind, names in SCANS.items():
        for name in names:
            scan = pydicom.dcmread(get_testdata_file(f"{name}.dcm"))
            grey = scan.pixel_array.mean(-1) if scan.SamplesPerPixel == 3 else scan.pixel_array
            grey = (grey[len(grey) // 2] if grey.ndim == 3 else grey).astype(float)
            grey = grey * float(scan.get("RescaleSlope", 1)) + float(scan.get("RescaleIntercept", 0))
            for level, width in WINDOWS if scan.Modality == "CT" else [(grey.mean(), 2 * np.ptp(grey))]:
                picture = np.clip((grey - level) / width + 0.5, 0, 1)
                yield (
                    kind,
                    f"{name} {level:.0f}",
                    1 - picture if scan.PhotometricInterpretation == "MONOCHROME1" else picture,
                )
    for name in ("grace_hopper.jpg", "Minduka_Present_Blue_Pack.png", "logo2.png"):
        yield "photograph or drawing", name, get_sample_data(name, asfileobj=False)
    rng = np.random.default_rng(0)
    for name, picture in {
        "black": np.zeros((99, 99)),
        "fine": rng.random((512, 512)),
        "coarse": rng.random((40, 40)),
    }.items():
        yield "blank or noise", name, picture


def records(drafter: Drafter, pictures: Sequence[Any]) -> list[dict[str, Any]]:
    def views(picture: Any) -> list[View]:
        return [View.read("", picture)]

    return list(drafter.draft([Study("", [], partial(views, picture)) for picture in pictures], []))


def count(hits: Sequence[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}"


def spoiled(drafter: Drafter, kind: str, pictures: list[Image.Image]) -> None:
    plain = records(drafter, pictures)
    pictures, plain = zip(*(pair for pair in zip(pictures, plain, strict=True) if "error" not in pair[1]), strict=True)
    for name, change in TO_PUT_RIGHT.items():
        pairs = list(zip(plain, records(drafter, list(map(change, pictures))), strict=True))
        gaps = [
            max(abs(b["findings"].get(k, 9) - p) for k, p in a["findings"].items()) for a, b in pairs if "findings" in b
        ]
        show(
            f"{kind}, {name}: same scores within 0.1; refused",
            count([gap <= 0.1 for gap in gaps]),
            len(pairs) - len(gaps),
        )
    window = {"soft-tissue window": lambda image: image.point(lambda level: max(level - 202, 0) * 4)}
    for name, change in (TO_REFUSE | (window if kind == "ct" else {})).items():
        show(f"{kind}, {name}: refused", count(["error" in r for r in records(drafter, list(map(change, pictures)))]))
    mirrored = records(drafter, list(map(ImageOps.mirror, pictures)))
    show(f"{kind}, mirrored: noticed", count([MIRRORED in record.get("warnings", ()) for record in mirrored]))


def main() -> None:
    args = arguments(__doc__)
    drafter = Drafter(args.model)

    def pictures(name: str, most: int | None = None) -> list[Image.Image]:
        rows = rows_of(args.data, name, args.split)
        return [Image.open(row["images"][0]).convert("L") for row in rows[:: len(rows) // (most or len(rows))][:most]]

    for kind, names in {"cxr": ("rsna", "shenzhen", "nih"), "ct": ("iq_oth", "luna16", "msd_lung")}.items():
        spoiled(drafter, kind, [picture for name in names for picture in pictures(name, EACH_SET)])
    show(
        "Children: noticed", count([CHILD in r.get("warnings", ()) for r in records(drafter, pictures("children", 30))])
    )

    rows = rows_of(args.data, "shenzhen", args.split)
    for name, change in LOOKS.items():
        read = [
            pair
            for pair in zip(rows, records(drafter, list(map(change, pictures("shenzhen")))), strict=True)
            if "error" not in pair[1]
        ]
        sick = ["tuberculosis" in row["labels"] for row, _ in read]
        cleared = Counter(ill for ill, (_, record) in zip(sick, read, strict=True) if record["priority"] == "normal")
        figure = auc([row for row, _ in read], sick, [record["findings"]["tuberculosis"] for _, record in read])
        show(
            f"Shenzhen, {name}: AUC; healthy and sick called normal; refused",
            figure,
            cleared[False],
            cleared[True],
            len(rows) - len(read),
        )

    others = defaultdict(list, {"real scans of other parts": pictures("not_chest")})
    for kind, _, picture in other_pictures():
        others[kind].append(picture)
    for kind, own in others.items():
        show(f"{kind}: refused", count(["error" in record for record in records(drafter, own)]))


if __name__ == "__main__":
    main()
