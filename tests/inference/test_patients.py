"""Two patients never share a report."""

import shutil

import pytest
from containers import ct_phantom, radiograph_phantom, save_dicom, save_series
from hypothesis import given
from hypothesis import strategies as st

from m3fm.inference.studies.discovery import find_studies, study_from_files
from m3fm.processing.image_processing_m3fm import M3FMImageProcessor
from m3fm.processing.io.images import ImageReadError

GREY, UNITS = radiograph_phantom(48), ct_phantom(64)
PERSON = {"PatientSex": "F", "PatientAge": "025Y", "StudyDate": "20190101", "AccessionNumber": "1"}
PERSON |= {"PatientBirthDate": "19940101", "IssuerOfPatientID": "A"}
OTHERS = [
    {"PatientID": "ID-2"},
    {"PatientName": "Other"},
    {"PatientSex": "M"},
    {"PatientAge": "080Y"},
    {"PatientBirthDate": "19430101"},
    {"IssuerOfPatientID": "B"},
    {"StudyDate": "20230606"},
    {"AccessionNumber": "2"},
]
ANONYMOUS = {"PatientID": "ANONYMOUS", "PatientName": "Anonymized^^"}


def files_of(folder):
    return [[name.removeprefix(f"{folder}/") for name in study.files] for study in find_studies([folder])]


@pytest.mark.parametrize("other", OTHERS, ids=lambda tags: next(iter(tags)))
def test_any_detail_parts_two_films_everywhere(other, tmp_path):
    a, b = save_dicom(tmp_path / "a", GREY, **PERSON), save_dicom(tmp_path / "b", GREY // 2, **PERSON | other)
    assert files_of(tmp_path) == [["a"], ["b"]]
    assert all("reported apart" in study.warnings[0] for study in find_studies([tmp_path]))
    with pytest.raises(ValueError, match="more than one"):
        study_from_files([a, b]).load()
    with pytest.raises(ImageReadError, match="more than one"):
        M3FMImageProcessor(16)([[a, GREY, b]])
    assert M3FMImageProcessor(16)([[a], [b]]).study_sizes.tolist() == [1, 1]


def test_one_patients_films_stay_together(tmp_path):
    paths = [save_dicom(tmp_path / str(n), GREY // n, StudyTime=f"120{n}", **PERSON) for n in (1, 2)]
    assert files_of(tmp_path) == [["1", "2"]]
    sparse = save_dicom(tmp_path / "3", GREY)
    sparser = save_dicom(tmp_path / "4", GREY // 2, PatientSex="F")
    assert M3FMImageProcessor(16)([paths, [sparse, sparser]]).study_sizes.tolist() == [2, 2]


@given(st.lists(st.sampled_from(["", "ANON", "anonymous", "0000", "Unknown", "N/A", "匿名"]), min_size=2, max_size=2))
def test_anonymous_frontal_films_are_reported_apart(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("anonymous")
    tags = {"PatientID": names[0], "PatientName": names[1], "SpecificCharacterSet": "ISO_IR 192"}
    save_dicom(folder / "a", GREY, **tags)
    save_dicom(folder / "side", GREY, ViewPosition="LL", **tags)
    assert files_of(folder) == [["a", "side"]]
    shutil.copy(save_dicom(folder / "b", GREY // 2, **tags), folder / "copy_of_b")
    assert files_of(folder) == [["a"], ["b"], ["side"]]


@pytest.mark.parametrize(
    ("first", "second", "reports"),
    [
        ({}, {"SeriesInstanceUID": "1.9"}, 2),
        ({}, {}, 2),
        ({"FrameOfReferenceUID": "1.5"}, {"SeriesInstanceUID": "1.9", "FrameOfReferenceUID": "1.6"}, 2),
        ({"FrameOfReferenceUID": "1.5"}, {"SeriesInstanceUID": "1.9", "FrameOfReferenceUID": "1.5"}, 1),
    ],
)
def test_anonymous_scans_share_a_report_only_by_their_frame_of_reference(first, second, reports, tmp_path):
    save_series(tmp_path / "a", [UNITS] * 2, **ANONYMOUS | first)
    save_series(tmp_path / "b", [UNITS + 1] * 2, **ANONYMOUS | second)
    assert len(files_of(tmp_path)) == reports


def test_names_in_an_undeclared_character_set_are_told_apart(tmp_path):
    for name, written in (("a", b"\xd5\xc5\xc8\xfd"), ("b", b"\xd5\xe5\xe8\xfd")):  # equal as upper-case Latin-1
        path = save_dicom(tmp_path / name, GREY, PatientName="QQQQ")
        path.write_bytes(path.read_bytes().replace(b"QQQQ", written))
    assert files_of(tmp_path) == [["a"], ["b"]]


def test_a_slice_that_is_replaced_while_its_study_waits_is_not_read(tmp_path):
    paths = save_series(tmp_path, [UNITS] * 3)
    (study,) = find_studies([tmp_path])
    save_dicom(paths[1], UNITS, "CT", PatientID="ID-9999")
    assert [view.file for view in study.load()] == [str(paths[0]), str(paths[2])]
    assert "was changed" in study.warnings[0]
