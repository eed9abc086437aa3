"""A case's images, for the model, the nearest-image control, the page and the reader study."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from PIL import Image

from ..inference.studies.study import Study
from .records import Case

THUMBNAIL = 32


def to_study(case: Case) -> Study:
    from ..inference.studies.discovery import study_from_files

    if not case.files:
        raise ValueError(f"no image was found for {case.input}")
    return study_from_files(case.files)


def pictures(case: Case) -> Iterator[Image.Image]:
    """Each view or slice in 8 bits, with none of its file's metadata."""
    for view in to_study(case).load():
        grey = view.grey.astype(np.float32)
        yield Image.fromarray((255 * (grey - grey.min()) / (np.ptp(grey) or 1)).round().astype(np.uint8))


def first_picture(case: Case) -> Image.Image | None:
    with suppress(ValueError, OSError):
        return next(pictures(case), None)
    return None


def thumbnail_vectors(cases: Sequence[Case]) -> np.ndarray:
    """Unit vectors whose products are the correlations of small copies of the images. NaN for an unreadable one."""
    vectors = np.full((len(cases), THUMBNAIL**2), np.nan, dtype=np.float32)
    for vector, case in zip(vectors, cases, strict=True):
        if picture := first_picture(case):
            vector[:] = np.asarray(picture.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BOX)).ravel()
            vector -= vector.mean()
            vector /= np.linalg.norm(vector) or 1
    return vectors
