import ast
import struct
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from containers import (
    ct_phantom,
    item,
    make_dicom,
    oval,
    radiograph_phantom,
    save_dicom,
    save_every_way,
    write_oversized,
)
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pydicom import uid

from m3fm.inference.reporting import example_path
from m3fm.processing.imaging.anatomy import lung_shares
from m3fm.processing.imaging.geometry import resized, to_square
from m3fm.processing.imaging.hounsfield import looks_like_hounsfield, lung_window
from m3fm.processing.imaging.levels import percentiles, rescaled, through_curve
from m3fm.processing.io import decompression, images
from m3fm.processing.io.images import ImageReadError, open_scan, read_grey
from m3fm.serialization.export import flattened_files

GREY = radiograph_phantom()


def distance(source, clean):
    return float(np.abs(to_square(read_grey(source), 112) - to_square(read_grey(clean), 112)).mean())


def assert_all_alike(grey, modality, folder):
    paths = save_every_way(grey, modality, folder)
    distances = {name: distance(path, paths["clean.png"]) for name, path in paths.items()}
    assert {name: value for name, value in distances.items() if value > 0.01} == {}
    assert distance(grey[:, ::-1], grey) > 0.01


@pytest.mark.parametrize(("grey", "modality"), [(GREY, "cxr"), (lung_window(ct_phantom(256)), "ct")])
def test_every_container_gives_the_same_picture(grey, modality, tmp_path, capfd):
    assert_all_alike(grey, modality, tmp_path)
    assert capfd.readouterr().err == ""


def test_every_container_gives_the_same_real_picture(data, tmp_path):
    with open_scan(str(data / "dicom/ct_series/1-16.dcm")) as scan:
        assert_all_alike(lung_window(scan.read(0).values), "ct", tmp_path / "ct")
    radiograph = to_square(read_grey(data / "dicom/chest_cr_jpeg.dcm"), 320)
    assert_all_alike((radiograph * 255).astype(np.uint8), "cxr", tmp_path / "cxr")


def test_the_example_has_dark_lungs_and_a_bright_spine():
    square = to_square(read_grey(example_path()), 64)
    assert square[30:50, 29:35].mean() > square[12:28, 40:50].mean() + 0.2


class Tensor:
    """What `read_grey` uses of a tensor that needs its gradient."""

    def __init__(self, values, attached=True):
        self.values, self.attached = values, attached

    def detach(self):
        return Tensor(self.values, attached=False)

    def cpu(self):
        return self

    def is_floating_point(self):
        return False

    def __array__(self, dtype=None, copy=None):
        assert not self.attached
        return self.values


@given(st.sampled_from(["u1", "u2", ">u2", "i4", "f2", "f4", "f8"]), st.integers(0, 4), st.booleans(), st.booleans())
def test_arrays_of_any_type_and_layout(dtype, channels, channels_first, as_tensor):
    layers = {1: [GREY], 2: [GREY, GREY * 0 + 255], 3: [GREY] * 3, 4: [*[GREY] * 3, GREY * 0 + 255]}
    values = (np.stack(layers[channels], axis=0 if channels_first else 2) if channels else GREY).astype(dtype)
    assert np.array_equal(read_grey(Tensor(values) if as_tensor else values), GREY)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.full((9, 9), np.nan), "NaN"),
        (np.full((9, 9, 3), np.inf), "NaN or infinite"),
        (np.zeros((9, 9, 9)), "shaped"),
        (np.zeros((0, 9)), "no pixels"),
        (np.zeros((9, 9), complex), "real numbers"),
        (None, "not NoneType"),
        ("https://example.invalid/a.png", "not fetched"),
        ("missing.png", "missing.png: no such file"),
    ],
)
def test_bad_sources_name_their_cause(source, cause):
    with pytest.raises(ImageReadError, match=cause):
        read_grey(source)


def test_a_slice_is_cropped_to_the_whole_body_without_the_table():
    units = ct_phantom(256)
    grey = read_grey(units)
    body = oval(256, 0.5, 0.5, 0.42, 0.3)
    assert body.any(axis=1).sum() <= grey.shape[0] <= body.any(axis=1).sum() + 8
    assert (grey > 200).sum() == (lung_window(units)[body] > 200).sum()


def test_only_ct_looks_like_hounsfield_units():
    padded = np.where(oval(128, 0.5, 0.5, 0.5, 0.5), ct_phantom(), -3024)
    assert looks_like_hounsfield(ct_phantom()) and looks_like_hounsfield(padded)
    for scale, offset in ((1, 0), (1, 128), (8, 1024), (16, 2048), (256, 32768)):
        assert not looks_like_hounsfield(GREY.astype(np.int32) * scale - offset)


def test_lung_is_told_from_trachea_and_table():
    assert lung_shares(ct_phantom(lungs=0)).of_body == 0
    assert 0.005 < lung_shares(ct_phantom(lungs=0.35)).of_body < 0.08 < lung_shares(ct_phantom()).of_body


@given(arrays("u2", st.tuples(st.integers(1, 90), st.integers(1, 90))), st.sampled_from([2, 4, 7]))
def test_the_quick_arithmetic_agrees_with_pillow_and_numpy(values, size):
    image = Image.fromarray(values.astype(np.float32))
    for method, gap in ((Image.Resampling.BICUBIC, 3.0), (Image.Resampling.BOX, None)):
        expected = np.asarray(image.resize((size, size), method, reducing_gap=gap))
        assert resized(values, size, method) == pytest.approx(expected, abs=0.05)
    assert percentiles(values, (0, 0.5, 95, 100)) == pytest.approx(np.percentile(values, (0, 0.5, 95, 100)))
    for intercept in (-1024, -32768, -40000, 0.5):
        assert np.array_equal(rescaled(values, 1, intercept), values.astype(float) + intercept)
    assert np.array_equal(lung_window(values.view("i2")), lung_window(values.view("i2").astype(float)))


@given(st.sampled_from(["u2", "i2"]), st.integers(0, 30_000), st.integers(100, 60_000), st.sampled_from([1, -1, 1.5]))
def test_a_curve_gives_the_same_picture_with_or_without_a_table(dtype, start, width, power):
    values = np.random.default_rng(0).permutation(2**16).astype(dtype).reshape(256, 256)
    levels = np.arange(int(values.min()), int(values.max()) + 1)
    curve = np.sign(power) * np.clip(np.arange(2**16) - start, 0.5, width) ** abs(power)
    expected = curve[values.astype(int) - levels[0]]
    grey = through_curve(values, levels, curve)
    assert np.abs(grey / grey.max() - (expected - curve.min()) / np.ptp(curve)).max() < 0.001


def test_windows_apply_unless_they_hide_the_image(tmp_path):
    stored = GREY.astype(np.uint16) * 16
    clipped = save_dicom(tmp_path / "a", stored, WindowCenter=2000, WindowWidth=1600)
    assert distance(clipped, stored.clip(1200, 2800)) < 0.002 < distance(clipped, stored)
    assert distance(save_dicom(tmp_path / "b", stored, WindowCenter=128, WindowWidth=256), stored) < 0.002
    sigmoid = save_dicom(tmp_path / "c", stored, WindowCenter=2000, WindowWidth=1600, VOILUTFunction="SIGMOID")
    assert distance(sigmoid, 1 / (1 + np.exp(-4 * (stored - 2000.0) / 1600))) < 0.002


@pytest.mark.parametrize(
    ("modality", "tags", "cause"),
    [
        ("MR", {}, "modality is MR"),
        ("DX", {"BodyPartExamined": "KNEE"}, "KNEE"),
        ("DX", {"ViewPosition": "LL"}, "lateral"),
        ("DX", {"ViewCodeSequence": item(CodeMeaning="left lateral")}, "lateral"),
        ("DX", {"PatientOrientation": ["A", "F"]}, "lateral"),
        ("CT", {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}, "coronal"),
        ("CT", {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "scout"),
    ],
)
def test_tags_rule_an_image_out(modality, tags, cause, tmp_path):
    with pytest.raises(ImageReadError, match=f"not a chest radiograph or chest CT.*{cause}"):
        read_grey(save_dicom(tmp_path / "a.dcm", GREY, modality, **tags))


@pytest.mark.parametrize(
    ("modality", "tags"),
    [
        ("OT", {"BodyPartExamined": "THORAX_PA", "PatientOrientation": ""}),
        ("", {"SeriesDescription": "Chest PA and LAT"}),
        ("DX", {"ViewPosition": "PA", "SeriesDescription": "lateral"}),
        ("CT", {"BodyPartExamined": "ABDOMEN", "SeriesDescription": "Low dose"}),
        ("CT", {"BodyPartExamined": "HEAD", "StudyDescription": "Head and chest", "ImageOrientationPatient": [0] * 6}),
    ],
)
def test_odd_tags_do_not(modality, tags, tmp_path):
    assert distance(save_dicom(tmp_path / "a.dcm", GREY, modality, **tags), GREY) < 0.002


def test_several_frames_point_to_the_command(tmp_path):
    with pytest.raises(ImageReadError, match=r"3 frames.*m3fm report"):
        read_grey(save_dicom(tmp_path / "a.dcm", np.stack([GREY] * 3)))


def test_files_past_a_limit_are_refused_on_opening(tmp_path):
    for path in write_oversized(tmp_path):
        with pytest.raises(ImageReadError, match="too large"), open_scan(str(path)):
            pass
        path.unlink()


def test_a_stream_larger_than_its_header_is_not_decoded(tmp_path):
    data = make_dicom(GREY)
    data.compress(uid.JPEG2000Lossless)
    data.PixelData = data.PixelData.replace(struct.pack(">II", *GREY.shape[::-1]), struct.pack(">II", 60_000, 60_000))
    data.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    with pytest.raises(ImageReadError, match="not of the size in its header"):
        read_grey(tmp_path / "a.dcm")


@pytest.fixture(scope="module")
def containers(tmp_path_factory):
    return save_every_way(lung_window(ct_phantom(64)), "ct", tmp_path_factory.mktemp("containers"))


@pytest.mark.parametrize("share", [0.05, 0.5, 0.8])
def test_a_truncated_file_is_an_error(containers, share, tmp_path, capfd):
    for name, path in containers.items():
        content = path.read_bytes()
        (tmp_path / name).write_bytes(content[: int(share * len(content))])
        with pytest.raises(ImageReadError):
            read_grey(tmp_path / name)
    assert capfd.readouterr().err == ""


def test_damaged_files_give_a_picture_or_an_error_and_nothing_else(containers, tmp_path, capfd, caplog):
    rng, refused = np.random.default_rng(0), 0
    for name, path in containers.items():
        content = np.fromfile(path, np.uint8)
        content[rng.integers(0, len(content), 12)] = rng.integers(0, 256, 12)
        content.tofile(tmp_path / name)
        try:
            assert read_grey(tmp_path / name).ndim == 2
        except ImageReadError as error:
            refused += 1
            assert "\n" not in str(error) and "Phantom" not in str(error)
    assert refused > 10 and not [record for record in caplog.records if record.name == "pydicom"]
    assert len(capfd.readouterr().err.splitlines()) <= 1  # libtiff's, on the one compressed TIFF


def test_a_decoder_that_is_stopped_costs_one_file(containers, monkeypatch):
    decompression._stop_workers()
    with monkeypatch.context() as patch:
        patch.setattr(decompression, "TIMEOUT_SECONDS", 0)
        with pytest.raises(ImageReadError, match="cannot be decoded"):
            read_grey(containers["jpeg_ls.dcm"])
    assert distance(containers["jpeg_ls.dcm"], containers["clean.png"]) < 0.01


def test_threads_read_alike_and_leave_the_warning_filters_as_they_were(containers):
    paths = list(containers.values())
    alone, filters = [images.read_grey(path) for path in paths], list(warnings.filters)
    with ThreadPoolExecutor(3) as pool:
        assert all(map(np.array_equal, alone, pool.map(images.read_grey, paths)))
    assert warnings.filters == filters


def test_png_needs_no_dicom_library(containers):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['pydicom', 'nibabel', 'torch']))\n"
        "from m3fm.processing.io.images import read_grey\n"
        "print(read_grey(sys.argv[1]).ndim); read_grey(sys.argv[2])"
    )
    command = [sys.executable, "-c", script, containers["clean.png"], containers["explicit.dcm"]]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == "2\n" and "needs the package pydicom" in result.stderr


def test_the_reader_can_be_copied_into_a_checkpoint():
    files = flattened_files(["m3fm.processing.io.images"])
    for source in files.values():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom) and node.level:
                assert node.level == 1 and f"{node.module}.py" in files
    assert "decompression.py" in files
