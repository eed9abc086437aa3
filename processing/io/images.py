"""Read an image, in any ordinary container, as the grey array that the image processor starts from."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..imaging.anatomy import body_box
from ..imaging.geometry import Box, ShareBox, Turn, as_shares, content_box, within
from ..imaging.hounsfield import lung_window
from ..messages import Message
from .archives import open_file
from .dicom import DicomScan, KnownHeader
from .dicom_header import is_dicom
from .info import ImageInfo
from .limits import ImageReadError, reading
from .nifti import NiftiScan, nifti_version
from .other_formats import other_format
from .raster import RasterScan, array_frame, image_frame
from .scan import Frame, Scan

__all__ = ["HEAD_BYTES", "ImageReadError", "open_scan", "read_grey", "read_image", "show"]

HEAD_BYTES = 4096
SEVERAL_FRAMES = Message(
    "it holds {0} frames, not one image: `m3fm report` and the pipeline read it as one study",
    "该文件含 {0} 帧，不是单张图像；`m3fm report` 和 pipeline 可将其作为一次检查读取",
)
NOT_AN_IMAGE = Message(
    "an image is a path, a PIL image, an array or a tensor, not {0}", "图像应为路径、PIL 图像、数组或张量，而不是 {0}"
)


@contextmanager
def open_scan(path: str, known: KnownHeader | None = None) -> Iterator[Scan]:
    """Open a file by what it holds, whatever its name, and check its header against the limits. Nothing is decoded."""
    with ExitStack() as resources:
        with reading(path):
            file = resources.enter_context(open_file(path))
            head = file.read(HEAD_BYTES)
            file.seek(0)
            scan: Scan
            if is_dicom(head):
                scan = DicomScan(path, file, known)
            elif nifti_version(head):
                scan = NiftiScan(path, file, head)
            elif cause := other_format(head):
                raise ImageReadError(cause)
            else:
                scan = RasterScan(path, file)
        yield scan


class Framing(NamedTuple):
    """A whole upright image, the part of it that is read, and the turn that made it upright."""

    whole: np.ndarray
    crop: Box
    turn: Turn

    def to_picture(self, box: ShareBox) -> ShareBox:
        """From shares of the crop to shares of the image as its user sees it."""
        return self.turn.undo_box(within(box, as_shares(self.crop, self.whole.shape)))


class GreyImage(NamedTuple):
    """The part of an image that the model reads, what the tags say of that part, and where it was cut from."""

    grey: np.ndarray
    info: ImageInfo
    framing: Framing


def show(frame: Frame) -> GreyImage:
    """Show a CT slice as the training figures do: in a lung window, and close to the body."""
    whole = lung_window(frame.values) if frame.is_hounsfield else frame.values
    left, top, right, bottom = crop = body_box(whole, frame.is_hounsfield)
    info = frame.info.cropped(as_shares(crop, whole.shape))
    return GreyImage(whole[top:bottom, left:right], info, Framing(whole, crop, frame.turn))


def read_framed(path: str) -> tuple[np.ndarray, Box]:
    """A file's whole first image, and the box in it that the model reads. Masks and boxes are cut to match."""
    with open_scan(path) as scan:
        image = show(scan.read(0))
    (left, top, _, _), inner = image.framing.crop, content_box(image.grey)
    return image.framing.whole, (left + inner[0], top + inner[1], left + inner[2], top + inner[3])


def read_grey(source: Any, laterals: bool = False) -> np.ndarray:
    """One image as a 2-D array of any real type, with dense tissue bright and the patient's right on the left."""
    return read_image(source, laterals).grey


def read_image(source: Any, laterals: bool = False) -> GreyImage:
    """One image, upright and in grey, with what its tags say.

    Args:
        source: the path of a plain image, a DICOM file or a NIfTI slice; a PIL image; or an array or tensor shaped
            HW, HWC or CHW. Addresses are never fetched.
        laterals: whether a DICOM file that is tagged as a lateral, or any other view but a frontal one, is read too.

    Raises:
        ImageReadError: it is missing, corrupt or past a limit, has several frames, or its tags rule it out.
    """
    if isinstance(source, str | os.PathLike):
        with open_scan(os.fsdecode(source)) as scan:
            if scan.not_frontal and not laterals:
                raise ImageReadError(scan.not_frontal, scan.path)
            if scan.frames > 1:
                raise ImageReadError(SEVERAL_FRAMES.format(scan.frames), scan.path)
            return show(scan.read(0))
    if isinstance(source, Image.Image):
        with reading(getattr(source, "filename", None)):
            return show(image_frame(source))
    if not hasattr(source, "__array__"):
        raise ImageReadError(NOT_AN_IMAGE.format(type(source).__name__))
    return show(array_frame(source))
