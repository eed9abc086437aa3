"""Files that are not read: what to tell their user, and whether a person would take them for a study."""

import re
from pathlib import Path

from ..messages import Message

ZIP_ARCHIVE = Message(
    "a ZIP archive is not one image: name it by itself, to `m3fm report` or the pipeline",
    "ZIP 压缩包不是单张图像，请将其单独交给 `m3fm report` 或 pipeline",
)
PDF = Message("a PDF is not read: export its images as DICOM or PNG", "不读取 PDF，请将其中的图像导出为 DICOM 或 PNG")
OTHER_ARCHIVE = Message(
    "of archives, only ZIP and a gzipped file are read: unpack it first", "压缩包仅支持 ZIP 和单个 gzip 文件，请先解压"
)
OTHER_IMAGE = Message(
    "this format is not read: convert it to DICOM, NIfTI or PNG", "不支持此格式，请转换为 DICOM、NIfTI 或 PNG"
)
SIGNATURES = (
    (re.compile(rb"PK\x03\x04|PK\x05\x06"), ZIP_ARCHIVE),
    (re.compile(rb"%PDF-"), PDF),
    (re.compile(rb"7z\xbc\xaf|Rar!|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar", re.DOTALL), OTHER_ARCHIVE),
    # NRRD, MetaImage, NumPy, HDF5, JPEG XL, and the container of HEIC, AVIF and MP4
    (re.compile(rb"NRRD000|ObjectType ?=|\x93NUMPY|\x89HDF|\xff\x0a|.{4}(ftyp|JXL )", re.DOTALL), OTHER_IMAGE),
)
FOREIGN = {cause for _, cause in SIGNATURES}
STUDY_SUFFIXES = {
    *("png", "jpg", "jpeg", "jfif", "tif", "tiff", "bmp", "gif", "webp", "jp2", "j2k", "pgm", "ppm", "heic", "avif"),
    *("dcm", "dicom", "dic", "ima", "nii", "nrrd", "mha", "mhd", "mgz", "mnc", "hdr", "img", "raw", "npy", "npz"),
    *("pdf", "psd", "avi", "mp4", "mov", "mpg", "wmv", "zip", "gz", "tgz", "tar", "7z", "rar", "iso"),
}
# These are ZIP archives too, and their icons and figures are no studies.
DOCUMENT_SUFFIXES = {"docx", "xlsx", "xlsm", "pptx", "odt", "ods", "odp", "epub", "jar", "apk", "whl", "pt", "pth"}
PROGRAMS = (b"MZ", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


def other_format(head: bytes) -> Message | None:
    """Why a file that starts so is not read, if its format is a known one."""
    return next((cause for signature, cause in SIGNATURES if signature.match(head)), None)


def _suffix(path: str) -> str:
    """Without any `.gz` around it. The digits that end a UID are no suffix."""
    suffix = Path(path.lower().removesuffix(".gz")).suffix[1:]
    return "" if suffix.isdigit() else suffix


def is_document(path: str) -> bool:
    return _suffix(path) in DOCUMENT_SUFFIXES


def passes_for_study(path: str, head: bytes) -> bool:
    """Whether a person would take this file of no known format for a study. Scanners name files `IM0001`, or by UID."""
    if suffix := _suffix(path):
        return suffix in STUDY_SUFFIXES
    is_binary = b"\0" in head and not head.startswith(PROGRAMS)
    return is_binary or any(map(str.isdigit, Path(path).name))
