"""A Structured Report belongs to one patient, and says nothing of any other."""

import shutil
import subprocess

import pytest
from containers import ct_phantom, radiograph_phantom, save_dicom, save_series
from pydicom import dcmread

from m3fm import __version__
from m3fm.inference.outputs.structured_report import write_structured_report
from m3fm.inference.studies.discovery import find_studies

GREY = radiograph_phantom(48)
REPORTS = {"en": "FINDINGS: A nodule.\nIMPRESSION: Follow it up.", "zh": "影像所见：见结节。\n诊断意见：建议随访。"}


def written(path, folder, **fields):
    """The report of each readable study."""
    reports = []
    for study in find_studies([path]):
        if not hasattr(study, "error"):
            name = [view.name for view in study.load()][-1]
            record = {"reports": REPORTS, "findings": {"nodule": 0.9}, "not_assessed": ["bones"], "key_slices": []}
            record |= {"files": study.files, "model": "/home/alice/cache/default-1", "warnings": study.warnings}
            record |= {"priority": "abnormal", "priority_reason": f"On {name}.", "observations": [{"view": name}]}
            reports.append(write_structured_report(record | fields, folder, {"weights": "abc"}))
    return reports


def contents(dataset):
    return {
        entry.ConceptNameCodeSequence[0].CodeMeaning: entry.get("TextValue")
        or [child.get("TextValue", child.ValueType) for child in entry.get("ContentSequence", ())]
        for entry in dataset.ContentSequence
    }


@pytest.fixture
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


def test_the_template_its_headings_and_the_model(tmp_path, out):
    save_series(tmp_path, [ct_phantom()] * 2)
    document = dcmread(*written(tmp_path, out))
    found = contents(document)
    assert document.ContentTemplateSequence[0].TemplateIdentifier == "2000"
    assert (found["Algorithm Name"], found["Algorithm Version"]) == ("M3FM (default-1)", f"{__version__}+abc")
    assert found["Findings"] == ["A nodule.", "见结节。", "NUM", "IMAGE", "IMAGE"]
    assert found["Impressions"] == ["Follow it up.", "建议随访。"] and found["Key Images"] == ["IMAGE"]
    assert found["Summary"][1:] == ["Priority: abnormal. On #2.", "Not assessed: bones"]
    plain = contents(dcmread(*written(tmp_path, out, reports={"en": "Clear."}, model="org/m3fm")))
    assert (plain["Findings"][0], plain["Algorithm Name"]) == (
        "Clear.",
        "M3FM (org/m3fm)",
    ) and "Impressions" not in plain


@pytest.mark.parametrize("other", [{"PatientName": "Other"}, {"PatientSex": "F"}, {"pixels": GREY // 2}])
def test_equal_uids_do_not_share_a_report(other, tmp_path, out):
    tags = {"pixels": GREY, "PatientID": "", "SOPInstanceUID": "1.2.3.5"}
    first, second = save_dicom(tmp_path / "a", **tags), save_dicom(tmp_path / "b", **tags | other)
    assert written(first, out) == written(shutil.copy(first, tmp_path / "again"), out) != written(second, out)


def test_no_file_is_named(tmp_path, out):
    save_series(tmp_path / "Jones", [ct_phantom()] * 3)[1].write_bytes(bytes(50))
    save_series(tmp_path / "Jones_abdomen", [ct_phantom(lungs=0)] * 2, SeriesInstanceUID="1.9")
    (tmp_path / "Jones/Smith [2]\n.dcm").write_bytes(bytes(50))
    (path,) = written(tmp_path, out)
    assert not any(word.encode() in path.read_bytes() for word in ("Jones", "Smith", "alice", tmp_path.name))
    assert "May be incomplete: its folder holds files that cannot be read." in contents(dcmread(path))["Summary"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_loose_tags_are_put_right_or_left_empty(tmp_path, out):
    tags = {"PatientSex": "U", "PatientBirthDate": "00000000", "StudyTime": "18:50:59", "StudyDate": "2020.01.31"}
    document = dcmread(*written(save_dicom(tmp_path / "a", GREY, PatientID="9" * 70, **tags), out))
    assert [document.get(keyword) for keyword in (*tags, "PatientID")] == ["", "", "185059", "20200131", "9" * 70]


@pytest.mark.parametrize("declared", [None, "ISO_IR 100"])
@pytest.mark.parametrize(
    ("name", "encoding", "reports"),
    [("王^喆乗", "gbk", REPORTS), ("测试", "utf-8", REPORTS), ("Müller", "latin-1", {})],
)
def test_a_name_keeps_its_bytes_and_its_meaning(name, encoding, reports, declared, tmp_path, out):
    own = name.encode(encoding)
    image = save_dicom(tmp_path / "a", GREY, PatientName="Q" * len(own), SpecificCharacterSet=declared)
    image.write_bytes(image.read_bytes().replace(b"Q" * len(own), own))
    (path,) = written(image, out, reports=reports)
    assert own in path.read_bytes() and dcmread(path).PatientName == name
    document = dcmread(*written(image, out))
    assert document.PatientName == name and "见结节。" in contents(document)["Findings"]


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")
def test_dciodvfy_finds_no_error(tmp_path, out):
    save_series(tmp_path, [ct_phantom()] * 2)
    said = subprocess.run(["dciodvfy", *written(tmp_path, out)], capture_output=True, text=True).stderr
    assert "ComprehensiveSR" in said and "Error" not in said
