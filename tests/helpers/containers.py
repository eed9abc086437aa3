"""Save one picture in every container that users bring, and draw the phantoms that the reading tests use."""

import gzip
import shutil
import struct
import zlib
from pathlib import Path

import gdcm
import nibabel
import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, dcmread, uid

AXIAL = [1, 0, 0, 0, 1, 0]


def oval(size, x, y, width, height):
    rows, columns = np.ogrid[:size, :size]
    return ((columns / size - x) / width) ** 2 + ((rows / size - y) / height) ** 2 <= 1


def ct_phantom(size=128, lungs=1.0, seed=0):
    """Hounsfield units: a body on a table, with a trachea, and lungs of the given scale with a mass in the right."""
    units = np.full((size, size), -1000.0)
    units[int(0.88 * size) : int(0.89 * size), size // 16 : -size // 16] = 200
    units[int(0.92 * size) : int(0.98 * size), size // 3 : -size // 3] = 300
    units[oval(size, 0.5, 0.5, 0.42, 0.3)] = 30
    units[oval(size, 0.5, 0.42, 0.02, 0.02)] = -1000
    if lungs:
        for x in (0.31, 0.69):
            units[oval(size, x, 0.5, 0.13 * lungs, 0.2 * lungs)] = -850
        units[oval(size, 0.3, 0.58, 0.05 * lungs, 0.05 * lungs)] = 40
    return np.rint(units + np.random.default_rng(seed).normal(0, 8, units.shape)).astype(np.int16)


def radiograph_phantom(size=160):
    """Eight-bit grey levels that no flip or turn leaves the same."""
    rows, columns = np.mgrid[:size, :size] / size
    grey = 110 + 110 * rows + 20 * np.sin(40 * rows + 9 * columns)
    for x, depth in ((0.3, 110), (0.72, 70)):
        grey -= depth * np.exp(-(((columns - x) / 0.15) ** 2) - ((rows - 0.42) / 0.28) ** 2)
    return grey.clip(0, 255).astype(np.uint8)[:, 8:]


def to_hounsfield(grey):
    """Undo a lung window of level -600 and width 1500."""
    return np.rint(grey / 255 * 1500 - 1350).astype(np.int16)


def make_dicom(pixels, modality="DX", photometric="MONOCHROME2", bits=None, **tags):
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.SOPClassUID = uid.CTImageStorage if modality == "CT" else uid.DigitalXRayImageStorageForPresentation
    data.set_pixel_data(np.ascontiguousarray(pixels), photometric, bits or 8 * pixels.itemsize)
    defaults = {"Modality": modality, "PatientID": "ID-7781", "PatientName": "Phantom^Test"}
    defaults |= {"StudyInstanceUID": "1.2.3", "SeriesInstanceUID": "1.2.3.1"}
    defaults |= {"ImageOrientationPatient": AXIAL} if modality == "CT" else {}
    for keyword, value in (defaults | tags).items():
        if value is not None:
            setattr(data, keyword, value)
    return data


def save_dicom(path, pixels, modality="DX", syntax=None, **options):
    data = make_dicom(pixels, modality, **options)
    path.parent.mkdir(parents=True, exist_ok=True)
    if syntax in (uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless):
        data.compress(syntax)
    elif syntax in (uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian):
        data.file_meta.TransferSyntaxUID = syntax
    data.save_as(path, enforce_file_format=True)
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLosslessSV1):
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(str(syntax))))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        encoded = dcmread(path)  # GDCM rewrites other tags too, so only its pixels are taken
        data.file_meta.TransferSyntaxUID, data["PixelData"] = syntax, encoded["PixelData"]
        data.save_as(path, enforce_file_format=True)
    return path


def save_series(folder, slices, prefix="", step=5, **tags):
    """CT slices from the head down, as `0.dcm`, `1.dcm`..."""
    return [
        save_dicom(folder / f"{prefix}{i}.dcm", units, "CT", ImagePositionPatient=[0, 0, -step * i], **tags)
        for i, units in enumerate(slices)
    ]


def item(**tags):
    data = Dataset()
    data.update(tags)
    return [data]


def _plain_images(grey):
    image, wide = Image.fromarray(grey), grey.astype(np.uint16)
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    palette = Image.fromarray(order[grey])
    palette.putpalette(np.argsort(order).astype(np.uint8).repeat(3).tobytes())
    noise = np.random.default_rng(0).integers(0, 256, (grey.shape[0], 20, 4), dtype=np.uint8) * np.uint8([1, 1, 1, 0])
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = image.transpose(Image.Transpose.ROTATE_90)
    margins = (grey.shape[0] // 9, grey.shape[0] // 5), (grey.shape[1] // 4, grey.shape[1] // 7)
    return {
        "clean.png": (image, {}),
        "8_bit.tif": (image, {"compression": "tiff_lzw"}),
        "16_bit.png": (Image.fromarray(wide * 257), {}),
        "16_bit.tif": (Image.fromarray(wide * 257), {}),
        "16_bit_big_endian.tif": (Image.fromarray((wide * 257).astype(">u2")), {}),
        "12_in_16.png": (Image.fromarray(wide * 16), {}),
        "float.tif": (Image.fromarray(grey / np.float32(255)), {}),
        "palette.png": (palette, {}),
        "rgb.bmp": (image.convert("RGB"), {}),
        "grey_alpha.png": (image.convert("LA"), {}),
        "transparent_margin.png": (Image.fromarray(np.hstack([noise, image.convert("RGBA")])), {}),
        "cmyk.tif": (image.convert("CMYK"), {}),
        "cmyk.jpg": (image.convert("CMYK"), {"quality": 98}),
        "exif.jpg": (turned, {"exif": exif, "quality": 98}),
        "exif.png": (turned, {"exif": exif}),
        "exif.tif": (turned, {"exif": exif}),
        "really_png.dcm": (image, {"format": "PNG"}),
        "胸片 100%.PNG": (image, {}),
        "black_margin.png": (Image.fromarray(np.pad(grey, margins)), {}),
        "white_margin.png": (Image.fromarray(np.pad(grey, margins, constant_values=255)), {}),
        "white_margin_16_bit.png": (Image.fromarray(np.pad(wide * 16, margins, constant_values=65535)), {}),
    }


def _radiographs(grey):
    stored, signed = grey.astype(np.uint16) * 16, grey.astype(np.int16) * 16 - 2048
    table = np.rint(np.sqrt(np.arange(65536) / 65535) * 4095).astype("<u2")
    voi = item(LUTDescriptor=[0, 0, 12])
    voi[0].add_new("LUTData", "OW", table.tobytes())
    return stored, {
        "jpeg": (grey, {"syntax": uid.JPEGBaseline8Bit}),
        "rgb": (np.dstack([grey] * 3), {"photometric": "RGB"}),
        "monochrome1": (4095 - stored, {"photometric": "MONOCHROME1", "PresentationLUTShape": "INVERSE"}),
        "signed": (signed, {"bits": 12}),
        "padded": (np.pad(stored, 15, constant_values=60000), {"PixelPaddingValue": 60000}),
        "rescaled": (stored, {"RescaleSlope": 2, "RescaleIntercept": 9, "WindowCenter": 4105, "WindowWidth": 8192}),
        "windows": (stored, {"WindowCenter": [2048, 900], "WindowWidth": [4096, 300]}),
        "voi_lut": (np.rint((grey / 255) ** 2 * 65535).astype(np.uint16), {"VOILUTSequence": voi}),
        "mirrored": (stored[:, ::-1], {"PatientOrientation": ["R", "F"]}),
        "turned": (np.rot90(stored), {"PatientOrientation": ["F", "R"]}),
    }, {"bits": 12}  # fmt: skip


def _slices(grey):
    units = to_hounsfield(grey)
    stored = (units + 2048).astype(np.uint16)
    enhanced = {
        "SOPClassUID": uid.EnhancedCTImageStorage,
        "ImageOrientationPatient": None,
        "SharedFunctionalGroupsSequence": item(
            PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-2048)
        ),
        "PerFrameFunctionalGroupsSequence": item(
            PlaneOrientationSequence=item(ImageOrientationPatient=[-1, 0, 0, 0, 1, 0])
        ),
    }
    return stored, {
        "jpeg": (grey, {"syntax": uid.JPEGBaseline8Bit, "RescaleSlope": 5.882353, "RescaleIntercept": -1350}),
        "windowed_capture": (grey, {}),
        "signed": (units, {"RescaleSlope": 1, "RescaleIntercept": 0}),
        "monochrome1": (-units, {"photometric": "MONOCHROME1", "RescaleSlope": -1, "RescaleIntercept": 0}),
        "padded": (np.pad(units, 15, constant_values=-2000), {"PixelPaddingValue": -2000}),
        "rescaled": (stored * 2, {"RescaleSlope": 0.5, "RescaleIntercept": -2048}),
        "windows": (units, {"WindowCenter": [40, 300], "WindowWidth": [400, 1500]}),
        "mirrored": (units[:, ::-1], {"ImageOrientationPatient": [-1, 0, 0, 0, 1, 0]}),
        "prone": (units[::-1, ::-1], {"ImageOrientationPatient": [-1, 0, 0, 0, -1, 0], "PatientPosition": "HFP"}),
        "turned": (np.rot90(units), {"ImageOrientationPatient": [0, 1, 0, -1, 0, 0]}),
        "enhanced": (stored[:, ::-1], enhanced),
    }, {"bits": 12, "RescaleSlope": 1, "RescaleIntercept": -2048}  # fmt: skip


def save_every_way(grey_uint8, modality, folder):
    """Save a radiograph (`cxr`) or a lung-windowed slice (`ct`) in each container. The key `clean.png` is the model."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    paths = {}
    for name, (image, options) in _plain_images(grey_uint8).items():
        paths[name] = folder / name
        image.save(paths[name], **options)

    stored, variants, tags = (_slices if modality == "ct" else _radiographs)(grey_uint8)
    syntaxes = {
        "explicit": None,
        "implicit": uid.ImplicitVRLittleEndian,
        "deflated": uid.DeflatedExplicitVRLittleEndian,
        "jpeg_12_bit": uid.JPEGExtended12Bit,
        "jpeg_lossless": uid.JPEGLosslessSV1,
        "jpeg_ls": uid.JPEGLSLossless,
        "jpeg_2000": uid.JPEG2000Lossless,
        "rle": uid.RLELossless,
    }
    variants |= {name: (stored, tags | {"syntax": syntax}) for name, syntax in syntaxes.items()}
    for name, (pixels, options) in variants.items():
        paths[f"{name}.dcm"] = save_dicom(folder / f"{name}.dcm", pixels, "CT" if modality == "ct" else "DX", **options)
    paths["IM0001"] = Path(shutil.copy(paths["explicit.dcm"], folder / "IM0001"))
    paths["no_preamble"] = folder / "no_preamble"
    make_dicom(stored, "CT" if modality == "ct" else "DX", **tags).save_as(paths["no_preamble"])

    if modality == "ct":
        voxels = to_hounsfield(grey_uint8).T[..., None]
        for name, flips in (("lps.nii", (-1, -1)), ("ras.nii.gz", (1, 1)), ("las.nii.gz", (-1, 1))):
            paths[name] = folder / name
            nibabel.Nifti1Image(voxels[:: -flips[0], :: -flips[1]], np.diag([*flips, 1, 1.0])).to_filename(paths[name])
    return paths


def write_oversized(folder):
    """Small files whose headers claim more than the limits."""
    folder.mkdir(exist_ok=True)
    grey = radiograph_phantom()
    Image.fromarray(grey).save(folder / "pixels.png")
    png = bytearray((folder / "pixels.png").read_bytes())
    for name, side in (("pixels.png", 8_000), ("bomb.png", 60_000)):
        png[16:24] = struct.pack(">II", side, side)
        png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
        (folder / name).write_bytes(png)
    save_dicom(folder / "pixels.dcm", grey, Rows=60_000, Columns=60_000)
    save_dicom(folder / "frames.dcm", grey, NumberOfFrames=10**6)
    with save_dicom(folder / "bytes.dcm", grey).open("ab") as file:
        file.truncate(5 * 2**30)
    save_dicom(folder / "deflated.dcm", np.zeros((6000, 6000), np.uint16), syntax=uid.DeflatedExplicitVRLittleEndian)
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 4000))
    (folder / "voxels.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(64)))
    return sorted(folder.iterdir())
