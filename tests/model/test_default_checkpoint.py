"""The bundled weights on real images. The first use downloads the backbone."""

import json
import shutil

import numpy as np
import pydicom
import pytest
from containers import save_every_way
from matplotlib.cbook import get_sample_data
from PIL import Image
from pydicom.data import get_testdata_file
from sklearn.metrics import roc_auc_score

from m3fm import checkpoint
from m3fm.cli import main
from m3fm.data.converters.registry import convert
from m3fm.inference.reporting import example_path
from m3fm.inference.studies.discovery import find_studies
from m3fm.inference.studies.study import Study, View
from m3fm.processing.imaging.geometry import to_square
from m3fm.processing.io.images import read_grey
from m3fm.processing.lexicon import State, read_findings

LANGS = ["en", "zh"]


def stated(record, lang):
    return {name for name, state in read_findings(record["reports"][lang], lang).items() if state >= State.UNCERTAIN}


def validation(data, layout):
    return [row for row in convert(layout, data / layout) if row["split"] == "val"]


def test_the_example_is_reported_in_both_languages(capsys):
    assert main(["report", "--example", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    above = {name for name, limit in record["thresholds"].items() if record["findings"][name] >= limit}
    assert record["modality"] == "cxr"
    assert stated(record, "en") == stated(record, "zh") == above
    assert {"tuberculosis", "covid_19", "hernia"} <= set(record["findings"])


def test_no_report_denies_what_is_likelier_than_not(drafter):
    config = drafter.model.config
    assert max(config.thresholds[kind].get(name, 0) for kind, names in config.denied.items() for name in names) <= 0.5


def test_the_bundle_is_within_its_size():
    assert (checkpoint.BUNDLE / checkpoint.BUNDLE_WEIGHTS).stat().st_size < 40e6


@pytest.mark.parametrize(
    ("change", "message"),
    [({"sha256": "0"}, "has changed"), ({"name": "/no/such/backbone"}, "could not be downloaded")],
)
def test_a_changed_or_missing_backbone_is_an_error(change, message, tmp_path, monkeypatch):
    bundle = shutil.copytree(checkpoint.BUNDLE, tmp_path / "bundle")
    note = bundle / checkpoint.BUNDLE_BACKBONE
    note.write_text(json.dumps(json.loads(note.read_text()) | change))
    monkeypatch.setattr(checkpoint, "BUNDLE", bundle)
    monkeypatch.setenv("M3FM_CACHE", str(tmp_path / "cache"))
    with pytest.raises(OSError, match=message):
        checkpoint.default_checkpoint()
    assert not list((tmp_path / "cache").glob("default-*"))


def test_other_images_are_refused_by_their_pixels(drafter):
    scans = [pydicom.dcmread(get_testdata_file(f"{name}.dcm")).pixel_array for name in ("RG3_UNCR", "MR2_UNCR")]
    head = pydicom.dcmread(get_testdata_file("693_UNCR.dcm")).pixel_array.clip(900, 1300)
    pictures = [
        *scans,
        head,
        Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)),
        np.zeros((50, 50)),
        np.random.default_rng(0).random((99, 99)),
    ]
    studies = [Study("", [], lambda picture=picture: [View("", read_grey(picture))]) for picture in pictures]
    assert {record.get("error") for record in drafter.draft(studies, LANGS)} == {"not a chest radiograph or chest CT"}


@pytest.mark.parametrize("modality", ["cxr", "ct"])
def test_the_container_does_not_change_the_findings(modality, drafter, request, tmp_path):
    if modality == "cxr":
        grey = (255 * to_square(read_grey(example_path()), 400)).round().astype(np.uint8)
    else:
        rows = validation(request.getfixturevalue("data"), "cov_ctr")
        files = [row["images"][0] for row in rows if "covid_19" in row["labels"]]
        slices = (
            np.array(Image.open(r["input"]).convert("L"))
            for r in drafter.draft(find_studies(files), [])
            if "error" not in r
        )
        grey = next(image for image in slices if image.mean() > 128)  # a lung window
    paths = save_every_way(grey, modality, tmp_path)
    records = dict(zip(paths, drafter.draft(find_studies(map(str, paths.values())), LANGS), strict=True))
    clean = records["clean.png"]
    for name, record in records.items():
        slack = 0.1 if name == "jpeg_12_bit.dcm" else 0.05  # its compression changes the picture by two grey levels
        near = {key for key, limit in clean["thresholds"].items() if abs(clean["findings"][key] - limit) <= slack}
        assert record.get("findings") == pytest.approx(clean["findings"], abs=slack), name
        assert all(stated(record, lang) ^ stated(clean, lang) <= near for lang in LANGS), name


def test_the_real_series_has_a_right_lung_lesion_on_the_slices_that_show_its_tumour(drafter, data):
    (record,) = drafter.draft(find_studies([str(data / "dicom" / "ct_series")]), LANGS)
    assert all("right_lung" in stated(record, lang) and "left_lung" not in stated(record, lang) for lang in LANGS)
    assert {int(name[-6:-4]) for name in record["key_slices"]} & set(range(14, 19))


def test_tuberculosis_is_told_from_health(drafter, data):
    rows = validation(data, "shenzhen")
    records = drafter.draft(find_studies([row["images"][0] for row in rows]), [])
    scores = [record["findings"]["tuberculosis"] for record in records]
    assert roc_auc_score(["tuberculosis" in row["labels"] for row in rows], scores) > 0.88


@pytest.mark.parametrize("with_report", [False, True])
def test_nothing_is_likely_on_healthy_radiographs(with_report, drafter, data):
    files = [row["images"][0] for row in validation(data, "shenzhen") if not row["labels"]]
    scores = [record["findings"] for record in drafter.draft(find_studies(files), [], with_report)]
    assert {name for name in scores[0] if np.mean([own[name] for own in scores]) > 0.25} == set()
