"""The bundled weights on real images."""

import json
import re
import socket
from pathlib import Path

import numpy as np
import pydicom
import pytest
from containers import save_every_way
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageOps
from pydicom.data import get_testdata_file
from sklearn.metrics import roc_auc_score
from transformers import pipeline

from m3fm import checkpoint
from m3fm.cli import main
from m3fm.data.converters.registry import convert
from m3fm.decision.places import turned
from m3fm.decision.study_messages import INVERTED, MIRRORED, TURNED
from m3fm.errors import MOSAIC, PARTIAL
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
    observed = {one["finding"] for one in record["observations"]} | {"opacity"}
    assert record["modality"] == "cxr"
    assert all(stated(record, lang) & record["findings"].keys() | {"opacity"} == observed for lang in LANGS)
    assert re.fullmatch(r"FINDINGS: .+\nIMPRESSION: .+", record["reports"]["en"])
    assert re.fullmatch(r"影像所见：.+\n诊断意见：.+", record["reports"]["zh"])
    assert "tuberculosis" in record["findings"] and "covid_19" not in record["findings"]


def test_no_report_denies_what_is_likelier_than_not(drafter):
    limits = drafter.model.config.ruled_out_below
    assert max(limit for own in limits.values() for name, limit in own.items() if name != "abnormal") <= 0.5


def test_the_bundle_is_within_its_size():
    assert 30e6 < sum(path.stat().st_size for path in checkpoint.BUNDLE.glob("*.safetensors")) < 45e6


def test_the_first_use_opens_no_connection(tmp_path, monkeypatch):
    monkeypatch.setenv("M3FM_CACHE", str(tmp_path))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was opened"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a name was looked up"))
    assert checkpoint.load()[0].config.writes_sentences
    assert (Path(checkpoint.default_checkpoint()) / "README.md").is_file()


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
        assert record.get("findings") == pytest.approx(clean["findings"], abs=slack), name
        if all(abs(clean["findings"][key] - limit) > slack for key, limit in clean["thresholds"].items()):
            assert record["priority"] in ("abnormal", "urgent") if clean["observations"] else not record["observations"]


def test_the_real_series_has_one_mass_in_the_right_lung_on_the_slices_that_show_it(drafter, data):
    (record,) = drafter.draft(find_studies([str(data / "dicom" / "ct_series")]), LANGS)
    assert all("right_lung" in stated(record, lang) and "left_lung" not in stated(record, lang) for lang in LANGS)
    assert {int(name[-6:-4]) for name in record["key_slices"]} & set(range(14, 19))
    (mass,) = (one for one in record["observations"] if one["finding"] in ("nodule", "mass"))
    assert mass["zone"] != "upper" and mass["box"][0] + mass["box"][2] < 0.55


def test_a_normal_scan_is_cleared(drafter, data):
    (record,) = drafter.draft(find_studies([str(data / "ct_scans" / "normal.nii.gz")]), ["en"])
    assert (record["priority"], record["measurements"]) == ("normal", {"lung_involvement": 0})


def records_of(drafter, *studies):
    """Each study is a list of pictures."""
    made = [Study("", [], lambda own=own: [View.read(str(i), one) for i, one in enumerate(own)]) for own in studies]
    return list(drafter.draft(made, ["en"]))


@pytest.fixture(scope="module")
def films(drafter, data):
    """The plainest one-sided tuberculosis among some of `val`, and the plainest healthy film."""
    pictures = [Image.open(row["images"][0]).convert("L") for row in validation(data, "shenzhen")[::3]]
    pairs = zip(records_of(drafter, *([picture] for picture in pictures)), pictures, strict=True)
    ranked = sorted(pairs, key=lambda pair: pair[0]["findings"]["tuberculosis"])
    ill = [pair for pair in ranked if [one["side"] for one in pair[0]["observations"]] in (["left"], ["right"])]
    return {"ill": ill[-1][1], "clear": ranked[0][1]}


@pytest.mark.parametrize("name", ["ill", "clear"])
def test_a_turned_or_inverted_film_is_put_right(name, films, drafter):
    film = films[name]
    plain, *changed = records_of(drafter, [film], [ImageOps.invert(film)], [film.rotate(90, expand=True)])
    for record, warning in zip(changed, (INVERTED, TURNED), strict=True):
        assert record["findings"] == pytest.approx(plain["findings"], abs=0.02)
        assert (record["reports"], record["warnings"]) == (plain["reports"], [warning, *plain["warnings"]])
    for before, after in zip(plain["observations"], changed[1]["observations"], strict=True):
        assert after["box"] == pytest.approx(turned(before["box"], 1), abs=0.01)  # on the picture as it was given


def test_a_spoiled_film_is_refused_with_its_cause(films, drafter):
    film = films["ill"]
    halves = film.crop((0, 0, film.width, film.height // 2)), film.crop((0, 0, film.width // 2, film.height))
    records = records_of(drafter, *([half] for half in halves), [np.tile(film, (2, 2))])
    assert [record.get("error") for record in records] == [PARTIAL, PARTIAL, MOSAIC]


def test_a_mirrored_film_gets_no_side(films, drafter):
    (record,) = records_of(drafter, [ImageOps.mirror(films["ill"])])
    assert MIRRORED in record["warnings"] and not stated(record, "en") & {"left_lung", "right_lung"}


def test_a_clear_film_does_not_hide_an_ill_one(films, drafter):
    alone, both = records_of(drafter, [films["ill"]], [films["clear"], films["ill"]])
    assert [one | {"file": "1", "view": "1"} for one in alone["observations"]] == both["observations"] != []


def test_every_road_gives_one_report(films, drafter):
    model, processor, pictures = drafter.model, drafter.processor, list(films.values())
    for options in ({}, {"num_beams": 3}):
        records = pipeline("report-generation", model=drafter.name)(pictures, lang="zh", **options)
        ids = model.generate(processor(images=pictures, return_tensors="pt").pixel_values, lang="zh", **options)
        assert processor.batch_decode(ids, skip_special_tokens=True) == [r["reports"]["zh"] for r in records]


def test_tuberculosis_is_told_from_health(drafter, data):
    rows = validation(data, "shenzhen")
    records = drafter.draft(find_studies([row["images"][0] for row in rows]), [])
    scores = [record["findings"]["tuberculosis"] for record in records]
    assert roc_auc_score(["tuberculosis" in row["labels"] for row in rows], scores) > 0.88


@pytest.fixture(scope="module", params=[False, True])
def likely_on_healthy_radiographs(request, drafter, data):
    files = [row["images"][0] for row in validation(data, "shenzhen") if not row["labels"]]
    scores = [record["findings"] for record in drafter.draft(find_studies(files), [], request.param)]
    return {name for name in scores[0] if np.mean([own[name] for own in scores]) > 0.25}


def test_no_named_disease_is_likely_on_healthy_radiographs(likely_on_healthy_radiographs):
    assert likely_on_healthy_radiographs <= {"abnormal", "opacity"}


@pytest.mark.xfail(strict=True, reason="`opacity` averages 0.30 and `abnormal` 0.26: see docs/results.md")
def test_nothing_is_likely_on_healthy_radiographs(likely_on_healthy_radiographs):
    assert likely_on_healthy_radiographs == set()
