"""How many images that are no chest image does a checkpoint refuse, by their pixels alone?

python benchmarks/refusal.py [--model NAME]

The images come with pydicom, pydicom-data and scikit-image. None was trained on.
"""

import argparse
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np
import pydicom
import torch
from pydicom.data import get_testdata_file

from m3fm.inference.drafter import Drafter

SCANS = {
    "head or abdominal CT": ("693_UNCR", "J2K_pixelrep_mismatch", "explicit_VR-UN", "eCT_Supplemental", "bad_sequence"),
    "MRI": ("MR-SIEMENS-DICOM-WithOverlays", "MR2_UNCR", "MR_small", "emri_small"),
    "ultrasound or scintigraphy": ("US1_UNCR", "OBXXXX1A", "gdcm-US-ALOKA-16", "color-pl", "JPEG-LL"),
    "limb": ("RG3_UNCR",),
}
WINDOWS = ((-600, 1500), (40, 400), (300, 1500))


def images() -> Iterator[tuple[str, str, object]]:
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
    for path in sorted(Path(str(files("skimage") / "data")).glob("*.[pj][np]g")):
        yield "photograph or drawing", path.name, path
    rng = np.random.default_rng(0)
    for name, picture in {
        "black": np.zeros((99, 99)),
        "fine": rng.random((512, 512)),
        "coarse": rng.random((40, 40)),
    }.items():
        yield "blank or noise", name, picture


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    drafter = Drafter(parser.parse_args().model)
    accepted: dict[str, dict[str, bool]] = {}
    for kind, name, image in images():
        reading = drafter.model.read_images(drafter.processor(images=image, return_tensors="pt").pixel_values)
        accepted.setdefault(kind, {})[name] = bool(reading.readable)
    for kind, results in accepted.items():
        missed = [name for name, readable in results.items() if readable]
        print(f"{kind}: refused {len(results) - len(missed)} of {len(results)}", *missed, sep="; ")


if __name__ == "__main__":
    main()
