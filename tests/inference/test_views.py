"""A view knows where it came from, and how large it is."""

import math

import nibabel
import numpy as np
import pytest
from containers import ct_phantom, radiograph_phantom, save_dicom, save_series
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from m3fm.inference.studies.discovery import find_studies
from m3fm.inference.studies.study import View
from m3fm.processing.image_processing_m3fm import M3FMImageProcessor
from m3fm.processing.imaging.geometry import Turn, as_shares
from m3fm.processing.imaging.hounsfield import lung_window
from m3fm.processing.io.images import read_grey, show
from m3fm.processing.io.info import ImageInfo
from m3fm.processing.io.scan import Frame

GREY, UNITS = radiograph_phantom(), ct_phantom()


def views(path):
    (study,) = find_studies([path])
    return list(study.load())


def cut(image, box):
    x, y, width, height = np.multiply(box, image.shape[::-1] * 2).round().astype(int)
    return image[y : y + height, x : x + width]


@given(st.builds(Turn, st.booleans(), st.booleans(), st.booleans()), st.integers(0, 30), st.integers(0, 30))
def test_a_box_shows_the_same_pixels_in_the_picture(turn, left, top):
    upright = UNITS[:, 4:]
    grey, info, framing = show(Frame(upright, True, turn=turn))
    view = View("a", grey, "a", info, framing)
    box = as_shares((left, top, left + 40, top + 25), grey.shape)
    assert grey.size < view.picture.size and np.array_equal(turn.apply(view.picture), lung_window(upright))
    assert np.array_equal(turn.apply(cut(view.picture, view.to_picture(box))), cut(grey, box))


def test_a_bare_view_is_its_own_picture():
    view = View("a", GREY)
    assert view.picture is GREY and view.to_picture((0.1, 0.2, 0.3, 0.4)) == (0.1, 0.2, 0.3, 0.4)
    assert view.file == "a" and view.info == ImageInfo()


def test_a_turned_film_keeps_its_size_and_its_stored_picture(tmp_path):
    stored = np.rot90(GREY)
    tags = {
        "PatientOrientation": ["F", "R"],
        "ImagerPixelSpacing": [2, 2.5],
        "ViewPosition": "AP",
        "PatientAge": "017Y",
    }
    (view,) = views(save_dicom(tmp_path / "a", stored, **tags))
    assert view.info == ImageInfo(152 * 2, 160 * 2.5, None, True, True, True)
    assert np.corrcoef(view.picture.ravel(), stored.ravel())[0, 1] > 0.999


@pytest.mark.parametrize("spacing", [[0.14, 0.14], [9, 9], [0, 2], [2]])
def test_a_spacing_that_no_chest_has_gives_no_size(spacing, tmp_path):
    (view,) = views(save_dicom(tmp_path / "a", GREY, PixelSpacing=spacing, PatientAge="000Y"))
    assert view.info == ImageInfo()


def test_dicom_and_nifti_agree_on_size_and_position(tmp_path):
    save_series(tmp_path / "series", [UNITS] * 3, PixelSpacing=[3, 2.5])
    nibabel.Nifti1Image(np.stack([UNITS] * 3).T, np.diag([-2.5, -3, -5, 1])).to_filename(tmp_path / "a.nii")
    for found in (views(tmp_path / "series"), views(tmp_path / "a.nii")):
        rows, columns = found[0].grey.shape
        assert [view.info for view in found] == [ImageInfo(columns * 2.5, rows * 3, z, sides=True) for z in (0, 5, 10)]


@pytest.mark.parametrize("axes", [(2, 1, 0), (1, 2, 0), (0, 1, 2)])
def test_an_identity_affine_fixes_neither_side_nor_size(axes, tmp_path):
    nibabel.Nifti1Image(np.stack([UNITS] * 3).transpose(axes), np.eye(4)).to_filename(tmp_path / "a.nii")
    (study,) = find_studies([tmp_path / "a.nii"])
    found = list(study.load())
    assert [view.info for view in found] == [ImageInfo(sides=False)] * 3 and "left and right" in study.warnings[0]
    assert np.array_equal(found[0].grey, read_grey(UNITS))


def test_the_processor_describes_the_square(tmp_path):
    processor = M3FMImageProcessor(32)
    path = save_dicom(tmp_path / "a", np.pad(GREY, ((0, 40), (48, 0))), PixelSpacing=[2, 2], ViewPosition="PA")
    for source in (path, *views(path)):
        square, box, row = processor.prepare(source)
        assert square.shape == (32, 32) and box == pytest.approx((0.24, 0, 0.76, 0.8))
        assert row == pytest.approx([304, 320, math.nan, 0, math.nan], nan_ok=True)
    info = processor([path, Image.fromarray(GREY)]).image_info
    assert info.shape == (2, 5) and info.dtype == np.float32 and np.isnan(info[1]).all()
    assert "image_info" not in processor([GREY])
