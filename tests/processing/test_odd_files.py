"""Files that break a rule, or use a rare one, give the same picture as a plain one, or a clear refusal."""

import struct

import nibabel
import numpy as np
import pytest
from containers import ct_phantom, item, make_dicom, oval, radiograph_phantom, save_dicom
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset, write_file_meta_info

from m3fm.inference.studies.discovery import find_studies
from m3fm.processing.imaging.geometry import to_square
from m3fm.processing.imaging.hounsfield import hidden_offset
from m3fm.processing.io.dicom_header import real_characters
from m3fm.processing.io.images import ImageReadError, read_grey, read_image

STORED, UNITS = radiograph_phantom().astype(np.uint16) * 16, ct_phantom()


def distance(source, clean=STORED):
    return float(np.abs(to_square(read_grey(source), 64) - to_square(read_grey(clean), 64)).mean())


def table(entries, first=0):
    items = item()
    items[0].add_new("LUTDescriptor", "US", [len(entries), first, 16])
    items[0].add_new("LUTData", "OW", np.asarray(entries, "<u2").tobytes())
    return items


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(
    "shutter",
    [
        {"ShutterShape": "RECTANGULAR", "ShutterLeftVerticalEdge": 31, "ShutterRightVerticalEdge": 182}
        | {"ShutterUpperHorizontalEdge": 11, "ShutterLowerHorizontalEdge": 170},
        {"ShutterShape": "POLYGONAL", "VerticesOfThePolygonalShutter": [11, 31, 11, 182, 170, 182, 170, 31]},
    ],
)
def test_a_shutter_hides_the_border(shutter, photometric, tmp_path):
    framed = np.random.default_rng(0).integers(0, 4096, (200, 200), np.uint16)
    framed[10:170, 30:182] = STORED if photometric == "MONOCHROME2" else 4095 - STORED
    assert distance(save_dicom(tmp_path / "a", framed, photometric=photometric)) > 0.05
    assert distance(save_dicom(tmp_path / "a", framed, photometric=photometric, **shutter)) < 1e-4


def test_a_round_shutter_applies_and_a_senseless_one_does_not(tmp_path):
    tags = {"ShutterShape": "CIRCULAR", "CenterOfCircularShutter": [91, 61]}
    grey = read_grey(save_dicom(tmp_path / "a", STORED, RadiusOfCircularShutter=50, **tags))
    rows, columns = np.nonzero(grey > grey[0, 0])
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (40, 140, 10, 110)
    for broken in (tags, tags | {"RadiusOfCircularShutter": 3}, {"ShutterShape": "RECTANGULAR"}):
        assert distance(save_dicom(tmp_path / "a", STORED, **broken)) < 1e-4


@pytest.mark.parametrize("window", [{}, {"WindowCenter": 2048, "WindowWidth": 4096}])
@pytest.mark.parametrize(
    "bad", [table(np.arange(256) * 256), table(np.arange(256), 9000), table([7] * 4096), item(LUTExplanation="none")]
)
def test_a_table_that_hides_the_image_is_passed_over(bad, window, tmp_path):
    assert distance(save_dicom(tmp_path / "a", STORED, VOILUTSequence=bad, **window)) < 1e-4
    good = table(np.arange(4096) ** 2 // 256)
    assert distance(save_dicom(tmp_path / "a", STORED, VOILUTSequence=bad + good, **window), STORED**2.0) < 1e-3


@pytest.mark.parametrize("pixels", [STORED, (STORED // 16).astype(np.uint8)])
@pytest.mark.parametrize("stated", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_body_in_the_other_encoding(stated, pixels, tmp_path):
    data, meta, body = make_dicom(pixels), DicomBytesIO(), DicomBytesIO()
    data.file_meta.TransferSyntaxUID = stated
    meta.is_little_endian = body.is_little_endian = True
    meta.is_implicit_VR, body.is_implicit_VR = False, not stated.is_implicit_VR
    write_file_meta_info(meta, data.file_meta, enforce_standard=False)
    write_dataset(body, data)
    (tmp_path / "a").write_bytes(bytes(128) + b"DICM" + meta.getvalue() + body.getvalue())
    assert distance(tmp_path / "a") < 1e-4


def test_big_endian_words_and_overlays_in_the_unused_bits(tmp_path):
    data = make_dicom(STORED, bits=12)
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
    data.PixelData = (STORED | (np.eye(*STORED.shape, dtype=np.uint16) << 15)).astype(">u2").tobytes()
    data.save_as(tmp_path / "a", enforce_file_format=True)
    assert distance(tmp_path / "a") < 1e-4


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"PresentationIntentType": "FOR PROCESSING"}, "raw image"),
        ({"SOPClassUID": uid.DigitalXRayImageStorageForProcessing}, "raw image"),
        ({"ViewPosition": "LLD"}, "decubitus"),
        ({"ViewPosition": "AP", "SeriesDescription": "Chest AP left lateral decubitus"}, "decubitus"),
        ({"ViewPosition": "RLO"}, "oblique"),
        ({"SeriesDescription": "Thorax seitlich"}, "lateral"),
        ({"ViewCodeSequence": item(CodeValue="399198007", CodeMeaning="rechts")}, "lateral"),
        ({"ViewCodeSequence": item(CodeValue="R-10236"), "SeriesDescription": "Chest PA"}, "lateral"),
        ({"ViewCodeSequence": item(CodeValue="399312000", CodeMeaning="antero-posterior oblique")}, "oblique"),
        (
            {
                "ViewPosition": "AP",
                "PatientOrientationCodeSequence": item(
                    PatientOrientationModifierCodeSequence=item(CodeValue="102536004")
                ),
            },
            "decubitus",
        ),
    ],
)
def test_raw_images_and_other_views_are_refused(tags, cause, tmp_path):
    with pytest.raises(ImageReadError, match=cause):
        read_grey(save_dicom(tmp_path / "a", STORED, **tags))
    save_dicom(tmp_path / "b", STORED // 2)
    (study,) = find_studies([tmp_path])
    assert [view.file for view in study.load()] == [str(tmp_path / "b")] and str(tmp_path / "a") in study.warnings[0]


@pytest.mark.parametrize(
    ("tags", "ap"),
    [
        ({"ViewCodeSequence": item(CodeValue="399348003", CodeMeaning="a.p.")}, True),
        ({"ViewPosition": "PA", "SeriesDescription": "Chest PA and decubitus"}, False),
        ({"SeriesDescription": "胸部正侧位", "SpecificCharacterSet": "GB18030"}, None),
        ({"SeriesDescription": "AP dorsal decubitus"}, True),
    ],
)
def test_frontal_views_are_read(tags, ap, tmp_path):
    assert read_image(save_dicom(tmp_path / "a", STORED, **tags)).info.ap is ap


@pytest.mark.parametrize("declared", [(), ("ISO_IR 100",), ("ISO_IR 192",)])
def test_the_real_character_set_of_a_name(declared):
    names = {"测试": "gbk", "王^喆": "gbk", "张三": "utf-8", "Müller": "latin-1", "Conceição^Äänekoski": "latin-1"}
    found = [real_characters(name.encode(encoding), declared)[0] for name, encoding in names.items()]
    assert found == ["GB18030", "GB18030", "ISO_IR 192", "ISO_IR 100", "ISO_IR 100"]


@pytest.mark.parametrize(("offset", "padding"), [(1024, -2000), (1024, -1024), (1024, 0), (32768, 0)])
def test_units_stored_with_an_offset(offset, padding, tmp_path):
    field = oval(128, 0.5, 0.5, 0.55, 0.55)
    stored = np.where(field, UNITS.clip(-1024).astype(int) + offset, padding).astype("i2" if padding else "u2")
    nibabel.Nifti1Image(stored.T[..., None], np.diag([-3, -3, 5, 1])).to_filename(tmp_path / "a.nii")
    for source in (stored, tmp_path / "a.nii", save_dicom(tmp_path / "a.dcm", stored, "CT")):
        assert distance(source, np.where(field, UNITS, -1024)) < 0.002


@given(st.integers(2, 256), st.floats(0.5, 3))
def test_a_radiograph_has_no_offset(scale, gamma):
    assert not hidden_offset(((STORED / 4096) ** gamma * 255 * scale).astype(np.uint16))


def test_a_qfac_of_zero_counts_as_one(tmp_path):
    image = nibabel.Nifti1Image(UNITS.T[..., None], None)
    image.set_qform(np.diag([-3, -3, 5, 1]), 1)
    content = bytearray(image.to_bytes())
    content[76:80] = struct.pack("<f", 0)
    (tmp_path / "a.nii").write_bytes(content)
    assert distance(tmp_path / "a.nii", UNITS) == 0 and read_image(tmp_path / "a.nii").info.sides


def test_a_smaller_page_of_a_tiff_is_a_view_unless_it_is_a_preview(tmp_path):
    pages = [
        Image.fromarray(STORED).resize(size) for size in ((800, 800), (800, 798), (300, 300), (400, 400), (99, 99))
    ]
    pages[3].encoderinfo = {"tiffinfo": {254: 1}}
    pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    (study,) = find_studies([tmp_path])
    assert [len(view.picture) for view in study.load()] == [800, 798, 300] and not study.is_volume
