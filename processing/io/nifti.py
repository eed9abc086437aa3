"""NIfTI volumes, read as axial slices whatever the order of their axes."""

import math
from typing import Any, BinaryIO

import numpy as np

from ..imaging.anatomy import spine_down
from ..imaging.geometry import Turn
from ..imaging.hounsfield import hidden_offset, looks_like_hounsfield
from ..imaging.levels import rescaled
from ..messages import Message
from .info import ImageInfo
from .limits import BYTES, MAX_FILE_BYTES, ImageReadError, check_limit, check_shape, not_a_chest, optional
from .scan import Frame, Scan

SLAB_VOXELS = 2**23  # slices that lie across the file's order are read this many voxels at a time
LETTERS = (("R", "L"), ("A", "P"), ("H", "F"))  # where NIfTI's axes lead, forwards and backwards
MM_IN_UNIT = {1: 1000.0, 3: 0.001}  # by NIfTI's codes for metres and micrometres

NO_ORIENTATION = Message(
    "The volume states no real orientation, so left and right are unknown.",
    "该体数据没有真实的方位信息，无法确定左右。",
)
NOT_ONE_VOLUME = Message(
    "only a single volume of real numbers is read, not a time series or colour",
    "只读取单个实数体数据，不读取时间序列或彩色数据",
)
FEWER_VOXELS = Message(
    "the file is truncated: it holds fewer voxels than its header says", "文件不完整：体素少于文件头所述"
)


def nifti_version(head: bytes) -> int | None:
    return 1 if head[344:348] == b"n+1\0" else 2 if head[4:8] == b"n+2\0" else None


def _geometry(header: Any, shape: tuple[int, ...]) -> tuple[np.ndarray, bool | None, bool]:
    """The affine to read by, in millimetres; whether it fixes left and right; and whether its scale is real."""
    if header["pixdim"][0] not in (-1, 1):  # the standard says to take a qfac of 0 as 1
        header["pixdim"][0] = 1
    header["pixdim"][1:4] = [abs(step) or 1 for step in header["pixdim"][1:4]]
    affine = header.get_best_affine()
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    is_stated = bool(header["sform_code"] or header["qform_code"])
    has_scale = not np.allclose(steps, 1) or (is_stated and bool(affine[:3, 3].any()))
    to_mm = np.diag([MM_IN_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)] * 3 + [1.0])
    if is_stated and not np.allclose(affine, np.eye(4)):
        return to_mm @ affine, True if has_scale else None, has_scale

    # An array was saved without its geometry. Its slices lie along the axis that leaves them square.
    through = next((axis for axis in (2, 0, 1) if len({*shape[:axis], *shape[axis + 1 :]}) == 1), 2)
    across, down = {2: (0, 1), 1: (0, 2), 0: (2, 1)}[through]
    assumed = np.diag([0, 0, 0, 1.0])
    assumed[0, across], assumed[1, down], assumed[2, through] = steps[[across, down, through]]
    return to_mm @ assumed, False, has_scale


class NiftiScan(Scan):
    """Frame `i` is the slice with index `i` along the head-to-feet axis; `from_head` says which end that starts at."""

    def __init__(self, path: str, file: BinaryIO, head: bytes) -> None:
        nibabel = optional("nibabel")
        self.path, self._file = path, file
        kind = nibabel.Nifti1Header if nifti_version(head) == 1 else nibabel.Nifti2Header
        self._header = header = kind(self._file.read(kind.sizeof_hdr), check=False)
        shape = (*header.get_data_shape(), 1, 1)
        if math.prod(shape[3:]) > 1 or header.get_data_dtype().kind not in "iuf":
            raise ImageReadError(NOT_ONE_VOLUME)
        self._shape = shape[:3]
        self._affine, self._sides, self._has_scale = _geometry(header, self._shape)
        if self._sides is False:
            self.caveats = (NO_ORIENTATION,)
        axes = nibabel.io_orientation(self._affine)
        letters = [LETTERS[int(axis)][int(sign < 0)] for axis, sign in axes]
        self._axis = self._shape.index(1) if 1 in self._shape else int(axes[:, 0].argmax())
        self.frames = self._shape[self._axis]
        self._through = letters.pop(self._axis)
        self._turn = Turn.upright(*letters)
        self.from_head = self._through == "F"
        columns, rows = (length for axis, length in enumerate(self._shape) if axis != self._axis)
        check_shape(rows, columns, self.frames)
        self._bytes = header.get_data_offset() + math.prod(self._shape) * header.get_data_dtype().itemsize
        check_limit(self._bytes, MAX_FILE_BYTES, BYTES)
        self._per_slab = 1 if self._axis == 2 else max(1, SLAB_VOXELS // (rows * columns))
        self._voxels: Any = None
        self._slab: tuple[int, np.ndarray] | None = None
        self._is_hounsfield, self._offset = False, 0

    def _open_voxels(self) -> None:
        """Also learns from a few slices whether the numbers are Hounsfield units, and which way up they lie."""
        self._file.seek(self._bytes - 1)
        if not self._file.read(2):  # one byte past the end, so that a gzipped file meets its checksum
            raise ImageReadError(FEWER_VOXELS)
        proxy = optional("nibabel.arrayproxy").ArrayProxy(self._file, self._header, mmap=False)
        self._voxels = proxy.reshape(self._shape)
        probes = [self._slice(self.frames * quarter // 4) for quarter in (1, 2, 3)]
        self._offset = max(hidden_offset(probe, is_scan=self.frames > 1) for probe in probes)
        self._is_hounsfield = bool(self._offset) or any(map(looks_like_hounsfield, probes))
        if self._is_hounsfield and self._sides is False:
            self._turn = spine_down([self._turn.undo(probe) - float(self._offset) for probe in probes]) or self._turn

    def _slice(self, index: int) -> np.ndarray:
        start = index - index % self._per_slab
        if self._slab is None or self._slab[0] != start:
            where = (*[slice(None)] * self._axis, slice(start, start + self._per_slab))
            self._slab = start, np.moveaxis(self._voxels[where], self._axis, 0)
        return self._turn.apply(rescaled(self._slab[1][index - start].T, 1, -self._offset))

    def _info(self, index: int) -> ImageInfo:
        if not self._has_scale:
            return ImageInfo(sides=self._sides)
        lengths = np.linalg.norm(self._affine[:3, :3], axis=0) * self._shape
        width, height = np.delete(lengths, self._axis)[:: -1 if self._turn.transpose else 1].tolist()
        centre = [index if axis == self._axis else (length - 1) / 2 for axis, length in enumerate(self._shape)]
        position = -float(self._affine[2] @ [*centre, 1]) if self._is_hounsfield else None
        return ImageInfo(width, height, position, sides=self._sides)

    def _decode(self, index: int) -> Frame:
        if self._voxels is None:
            self._open_voxels()
        if self._through in "LR" or (self._is_hounsfield and self._through in "AP"):
            raise ImageReadError(not_a_chest(Message("a single sagittal or coronal slice", "单层矢状位或冠状位图像")))
        return Frame(self._slice(index), self._is_hounsfield, self._info(index))
