import itertools
import shutil

import nibabel
import numpy as np
import pytest
from containers import ct_phantom, item, radiograph_phantom, save_dicom, save_series
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import dcmread, uid
from pydicom.fileset import FileSet

from m3fm.inference.studies.discovery import find_studies, study_from_files
from m3fm.inference.studies.loading import PLAINLY_LUNG, TRACE_OF_LUNG, lung_range
from m3fm.processing.io.images import read_grey

GREY = radiograph_phantom()
# From the neck to the belly, with a slice in the middle whose lungs hold no air.
SLICES = [ct_phantom(lungs=scale, seed=i) for i, scale in enumerate((0, 0.35, 1, 0, 1, 0.35, 0, 0))]
WITH_LUNG = range(1, 6)


def studies_in(*paths):
    return list(find_studies(paths))


def names(study):
    return [view.name for view in study.load()]


def said(study, words):
    return any(words in warning for warning in study.warnings)


def assert_is_the_phantom(study):
    views = list(study.load())
    assert study.is_volume and len(views) == len(WITH_LUNG)
    for view, index in zip(views, WITH_LUNG, strict=True):
        assert np.array_equal(view.grey, read_grey(SLICES[index]))
    return [view.name for view in views]


def test_a_series_is_ordered_by_position_and_cut_to_its_lungs(tmp_path):
    paths = [path.rename(tmp_path / name) for path, name in zip(save_series(tmp_path, SLICES), "dbgahcfe", strict=True)]
    (study,) = studies_in(tmp_path)
    assert assert_is_the_phantom(study) == [str(paths[i]) for i in WITH_LUNG]
    assert study.input == str(tmp_path) and study.files == list(map(str, paths))
    assert study.warnings == ["Left out 3 of 8 slices, which show little or no lung."]


@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.DeflatedExplicitVRLittleEndian])
def test_a_prone_multi_frame_file(syntax, tmp_path):
    tags = {
        "ImageOrientationPatient": None,
        "SharedFunctionalGroupsSequence": item(
            PlaneOrientationSequence=item(ImageOrientationPatient=[-1, 0, 0, 0, -1, 0])
        ),
        "PerFrameFunctionalGroupsSequence": [
            item(PlanePositionSequence=item(ImagePositionPatient=[0, 0, z]))[0] for z in range(8)
        ],
    }
    path = save_dicom(tmp_path / "a", np.stack(SLICES)[::-1, ::-1, ::-1], "CT", syntax, **tags)
    assert assert_is_the_phantom(*studies_in(path))[0] == f"{path} (frame 7)"


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_nifti_in_any_orientation(order, tmp_path):
    image = nibabel.Nifti1Image(np.stack(SLICES).T, np.diag([-1, -1, -5, 1.0]))
    flips = np.random.default_rng(order).choice([-1, 1], 3)
    path = tmp_path / ("a.nii.gz" if order[0] else "a.nii")
    image.as_reoriented(np.column_stack([order, flips])).to_filename(path)
    assert assert_is_the_phantom(*studies_in(path))[0] == f"{path} (slice {2 if flips[2] > 0 else 7})"


def test_nifti_scaling_is_applied_once(tmp_path):
    image = nibabel.Nifti2Image((np.stack(SLICES).T + 2000).astype(np.uint16) * 2, np.diag([-1, -1, -5, 1.0]))
    image.header.set_slope_inter(0.5, -2000)
    image.to_filename(tmp_path / "a.nii")
    assert_is_the_phantom(*studies_in(tmp_path))


def test_pages_of_a_tiff_are_one_study_and_a_preview_is_not_a_page(tmp_path):
    page = Image.fromarray(GREY)
    page.save(tmp_path / "a.tif", save_all=True, append_images=[page, page.reduce(4)])
    assert names(*studies_in(tmp_path)) == [f"{tmp_path / 'a.tif'} (frame {n})" for n in (1, 2)]


@given(st.lists(st.sampled_from([0, 0.001, 0.01, 0.05, 0.1, 0.4]), max_size=30))
def test_lung_range_keeps_all_plain_lung_and_ends_on_lung(shares):
    kept = lung_range(len(shares), shares.__getitem__)
    assert all(i in kept for i, share in enumerate(shares) if share >= PLAINLY_LUNG)
    assert bool(kept) == any(share >= TRACE_OF_LUNG for share in shares)
    assert not kept or min(shares[kept[0]], shares[kept[-1]]) >= TRACE_OF_LUNG


def test_the_real_series_keeps_its_tumour_and_drops_neck_and_belly(data):
    (study,) = studies_in(data / "dicom/ct_series")
    numbers = [int(name[-6:-4]) for name in names(study)]
    assert numbers == sorted(numbers) and set(range(3, 27)) <= set(numbers) and not {1, 30} & set(numbers)


def test_a_series_without_lung_is_an_error(tmp_path):
    save_series(tmp_path, SLICES[-2:])
    with pytest.raises(ValueError, match="no slice shows lung"):
        names(*studies_in(tmp_path))


@pytest.mark.parametrize(
    ("chest", "other"),
    [
        ({"SeriesDescription": "5.0 B31f"}, {"SeriesDescription": "Thorax lung", "ConvolutionKernel": "B70f"}),
        ({"ImageType": ["DERIVED", "SECONDARY"]}, {"BodyPartExamined": "CHEST"}),
        ({"SeriesDescription": "MIP"}, {}),
    ],
)
@pytest.mark.parametrize("lungs", [0, 0.3])
def test_the_series_with_the_lungs_beats_a_longer_one_whatever_their_names(chest, other, lungs, tmp_path):
    save_series(tmp_path / "a", [ct_phantom(lungs=lungs)] * 3 + SLICES[-1:] * 37, SeriesInstanceUID="1.9", **other)
    paths = save_series(tmp_path / "b", SLICES, **chest)
    (study,) = studies_in(tmp_path)
    assert assert_is_the_phantom(study) == assert_is_the_phantom(study) == [str(paths[i]) for i in WITH_LUNG]
    assert study.files == list(map(str, paths)) and sum("2 axial CT series" in text for text in study.warnings) == 1


def test_an_export_with_everything_in_it(tmp_path, capsys):
    lung = save_series(tmp_path / "lung", SLICES, ConvolutionKernel="B70f")
    save_series(tmp_path / "soft", SLICES * 2, step=2.5, SeriesInstanceUID="1.2.3.2")
    save_series(tmp_path / "target", SLICES * 2, step=0.5, SeriesInstanceUID="1.2.3.3", ConvolutionKernel="LUNG")
    save_dicom(tmp_path / "scout", GREY, "CT", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    save_dicom(tmp_path / "dose", GREY, "CT", SeriesDescription="Dose Report")
    save_dicom(tmp_path / "coronal", SLICES[2], "CT", ImageOrientationPatient=[1, 0, 0, 0, 0, -1])
    frontal, lateral = (save_dicom(tmp_path / "xr" / view, GREY, ViewPosition=view) for view in ("PA", "LL"))
    shutil.copy(lung[2], tmp_path / "lung/z_copy")
    (tmp_path / "README.txt").write_text("viewer")
    (tmp_path / "._photo.png").write_text("resource fork")
    (tmp_path / "xr/loop").symlink_to(tmp_path)
    (tmp_path / "xr/up").symlink_to(tmp_path.parent)

    ct, radiographs = studies_in(tmp_path)
    assert_is_the_phantom(ct)
    assert ct.files == list(map(str, lung))
    assert all(said(ct, words) for words in ("3 axial CT series", "a scout", "a dose report", "coronal", "copies"))
    assert names(radiographs) == [str(frontal)] and radiographs.files == [str(frontal), str(lateral)]
    assert said(radiographs, "Lateral") and not radiographs.is_volume
    notes = capsys.readouterr().err
    assert all(name in notes for name in ("README.txt", "._photo.png", "loop"))
    assert "Phantom" not in notes + repr([ct.warnings, radiographs.warnings])


@pytest.mark.parametrize("other", [{"PatientID": "other"}, {"PatientName": "Other"}, {"StudyInstanceUID": "1.2.4"}])
@pytest.mark.parametrize("shared", [{}, {"StudyInstanceUID": None}])
def test_patients_and_studies_are_never_mixed(other, shared, tmp_path):
    first = save_series(tmp_path, SLICES[1:3], "a", **shared)
    second = save_series(tmp_path, SLICES[1:3], "b", **shared | other)
    studies = studies_in(tmp_path)
    assert [study.files for study in studies] == [list(map(str, first)), list(map(str, second))]
    assert studies[0].input != studies[1].input


def test_files_without_uids_and_named_files_are_a_study_each(tmp_path):
    paths = [save_dicom(tmp_path / name, GREY, StudyInstanceUID=None) for name in ("2", "10")]
    assert [study.input for study in studies_in(tmp_path)] == list(map(str, paths))
    series = save_series(tmp_path / "ct", SLICES[1:3])
    assert [names(study) for study in studies_in(*series)] == [[str(path)] for path in series]


def test_study_from_files_checks_the_tags(tmp_path):
    a, b = save_dicom(tmp_path / "a", GREY), save_dicom(tmp_path / "b", GREY, PatientID="other")
    Image.fromarray(GREY).save(tmp_path / "c.png")
    assert names(study_from_files([a, tmp_path / "c.png"])) == [str(a), str(tmp_path / "c.png")]
    with pytest.raises(ValueError, match="more than one patient"):
        names(study_from_files([a, b]))


def test_repeated_positions_and_uids_lose_no_slice(tmp_path):
    save_series(tmp_path, [SLICES[2], SLICES[4]], step=0, SOPInstanceUID="1.2.9")
    (study,) = studies_in(tmp_path)
    assert len(names(study)) == 2 and said(study, "repeat the position")


@pytest.mark.parametrize("kept_bytes", [0, 140, 300, 600, 9000])
@pytest.mark.parametrize("index", [2, 7])
def test_a_corrupt_slice_is_never_silent(kept_bytes, index, tmp_path):
    paths = save_series(tmp_path, SLICES)
    paths[index].write_bytes(paths[index].read_bytes()[:kept_bytes])
    (study,) = [study for study in studies_in(tmp_path) if study.is_volume]
    assert str(paths[4]) in names(study)
    assert any("ncomplete" in warning and str(paths[index]) in warning for warning in study.warnings)


def test_a_missing_slice_is_noticed(tmp_path):
    save_series(tmp_path, SLICES)[3].unlink()
    assert said(*studies_in(tmp_path), "one gap is 10 mm")


def test_faults_wait_until_load(tmp_path):
    (tmp_path / "nothing").mkdir()
    (tmp_path / "empty.png").touch()
    (tmp_path / "text.png").write_text("text")
    save_dicom(tmp_path / "side.dcm", GREY, ViewPosition="LATERAL")
    causes = {"nothing": "no image", "empty.png": "empty", "text.png": "not an image", "gone": "no such file"}
    for name, cause in (causes | {"side.dcm": "^not a chest radiograph or chest CT.*lateral"}).items():
        (study,) = studies_in(tmp_path / name)
        with pytest.raises(ValueError, match=cause):
            names(study)


def test_dicomdir_on_a_disc_with_lower_case_names(tmp_path):
    disc = FileSet()
    required = {"StudyDate": "20200101", "StudyTime": "1200", "StudyID": "1", "SeriesNumber": 1, "InstanceNumber": 1}
    for path in save_series(tmp_path / "source", SLICES, **required):
        disc.add(dcmread(path))
    disc.write(tmp_path / "disc")
    (tmp_path / "disc/PT000000").rename(tmp_path / "disc/pt000000")
    assert_is_the_phantom(*studies_in(tmp_path / "disc"))
    Image.fromarray(GREY).save(tmp_path / "disc/unlisted.png")
    assert_is_the_phantom(*studies_in(tmp_path / "disc/DICOMDIR"))
    next((tmp_path / "disc").rglob("IM000000")).unlink()
    with pytest.raises(ValueError, match=r"not in its folder.*IM000000"):
        names(studies_in(tmp_path / "disc/DICOMDIR")[-1])
