import argparse
import csv
import io
import json
import os
import sys
import types
from pathlib import Path

import pytest
from containers import ct_phantom, radiograph_phantom, save_dicom, save_series
from filelock import FileLock
from highdicom.sr import srread
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from m3fm.checkpoint import write_files
from m3fm.cli import main, report
from m3fm.inference.outputs.formats import FORMULA_STARTS, preamble, render

GREY = radiograph_phantom(48)


class BrightnessDrafter:
    """Stands in for the model: it reports a study's mean grey level, and names its brightest view."""

    languages = ("en", "zh")

    def __init__(self, model, device, batch_size):
        self.name = model or "brightness"

    def draft(self, studies, langs):
        for study in studies:
            try:
                means = {view.name: float(view.grey.mean()) for view in study.load()}
            except ValueError as error:
                yield {"input": study.input, "error": str(error)}
                continue
            level = max(means.values())
            reports = {"en": f"Brightness {level:.0f}.", "zh": f"亮度为{level:.0f}。"}
            yield {
                "input": study.input,
                "status": "unverified_draft",
                "modality": "ct" if study.is_volume else "cxr",
                "reports": {lang: reports[lang] for lang in langs},
                "findings": {"opacity": level / 65535},
                "thresholds": {"opacity": 0.5},
                "not_assessed": ["bones"],
                "files": study.files,
                "key_slices": [max(means, key=means.get)] if study.is_volume else [],
                "model": self.name,
                "warnings": study.warnings,
            }


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "m3fm.inference.drafter", types.SimpleNamespace(Drafter=BrightnessDrafter))
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for number in (1, 2, 4):
        Image.fromarray(GREY // number).save(f"in/{number}.png")
    Path("in/3.png").write_text("broken")
    parser = argparse.ArgumentParser()
    report.add_parser(parser.add_subparsers())
    return lambda *words: report.run(parser.parse_args(["report", *map(str, words)]))


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_json_is_in_order_and_a_bad_file_fails_alone(run, capsys):
    assert run("in/4.png", "in", "--json", "--lang", "zh") == 1
    out, err = capsys.readouterr()
    assert [record["input"] for record in records(out)] == [f"in/{n}.png" for n in (4, 1, 2, 3, 4)]
    assert ["error" in record for record in records(out)] == [False, False, False, True, False]
    assert records(out)[1]["reports"] == {"zh": f"亮度为{GREY.mean():.0f}。"}
    assert "5/5" in err


def test_the_example_as_text(run, capsys):
    assert run("--example") == 0
    out = capsys.readouterr().out
    assert all(words in out for words in ("RG1_J2KI.dcm", "UNVERIFIED DRAFT", "[en] Brightness", "[zh] 亮度"))


def test_refusals_do_not_wait_for_the_model(run, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "m3fm.inference.drafter", None)
    assert run("gone.png", "--json") == 1
    assert records(capsys.readouterr().out) == [{"input": "gone.png", "error": "no such file or directory"}]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "--example"),
        (["in", "--lang", "fr"], "not fr"),
        (["in", "--resume"], "needs --output"),
        (["in", "-o", "in/1.png"], "exists"),
        (["in", "-o", "in/1.png", "--resume"], "exists"),
        (["in", "-o", "no/out.csv"], "folder does not exist"),
    ],
)
def test_bad_options_change_nothing(run, words, cause):
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    with pytest.raises(ValueError, match=cause):
        run(*words)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_csv_for_excel(run):
    Image.fromarray(GREY).save("=1+1,胸.png")
    run("=1+1,胸.png", "in/3.png", "-o", "out.CSV")
    content = Path("out.CSV").read_bytes()
    good, bad = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert content.startswith(b"\xef\xbb\xbf") and good["input"] == "'=1+1,胸.png"
    assert good["status"] == "unverified_draft" and good["report_zh"].startswith("亮度")
    assert bad["status"] == "error" and "not an image" in bad["error"]


@given(st.text(st.sampled_from('=+-@ \t\r\n,;"a胸\x1b\x85\u2028\udcff')))
def test_any_name_stays_one_record_of_text(name):
    record = {"input": name, "error": "bad"}
    assert records(render(record, "json", ()).encode().decode()) == [record]
    assert len(render(record, "text", ()).encode().decode().splitlines()) == 3
    _, row = csv.reader(io.StringIO((preamble("csv", ()) + render(record, "csv", ())).encode().decode("utf-8-sig")))
    assert not row[0].lstrip().startswith(FORMULA_STARTS)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8(run):
    name = os.fsdecode("胸片.dcm".encode("gbk"))
    save_dicom(Path("odd", name), GREY)
    assert run("odd", "-o", "out.jsonl", "--sr", "sr") == 0
    assert Path(records(Path("out.jsonl").read_text(encoding="utf-8"))[0]["input"]).exists()


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "txt"])
def test_resume_from_any_point_gives_the_uninterrupted_file(run, suffix):
    output, journal = Path(f"out.{suffix}"), Path(f".out.{suffix}.journal")
    words = ("in", "in/1.png", "-o", output)
    assert run(*words) == 1
    whole, (settings, *entries) = output.read_bytes(), journal.read_bytes().splitlines(keepends=True)
    written = 0
    for count, entry in enumerate(entries):
        before, length = settings + b"".join(entries[:count]), json.loads(entry)[1]
        for noted, extra in ((entry[:9], 0), (entry, 0), (entry, length // 2), (entry, length)):
            journal.write_bytes(before + noted)
            output.write_bytes(whole[: written + extra])
            assert run(*words, "--resume") == 1
            assert output.read_bytes() == whole
        written += length
    assert written == len(whole)


def test_resume_adds_new_studies_only(run):
    run("in", "-o", "out.jsonl")
    Image.fromarray(GREY).save("in/0.png")
    run(Path("in").resolve(), "-o", "out.jsonl", "--resume")
    inputs = [Path(record["input"]).stem for record in records(Path("out.jsonl").read_text(encoding="utf-8"))]
    assert inputs == ["1", "2", "3", "4", "0"]


def test_resume_knows_a_study_by_its_content(run, capsys):
    assert run("in", "-o", "out.jsonl") == 1
    for name in ("in/1.png", "in/3.png"):
        Image.fromarray(GREY // 8).save(name)
    assert run("in", "-o", "out.jsonl", "--resume") == 0
    found = records(Path("out.jsonl").read_text(encoding="utf-8"))
    assert [record["input"] for record in found[4:]] == ["in/1.png", "in/3.png"]
    assert found[4]["reports"] == found[5]["reports"] != found[0]["reports"]
    assert "2 earlier records" in capsys.readouterr().err


def test_resume_notices_new_weights_under_a_hub_name(run, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "cache")
    words, repository = ("in", "-o", "out.jsonl", "--model", "org/m3fm", "--resume"), Path("cache/models--org--m3fm")

    def download(commit, weights):
        files = {"refs/main": commit, f"snapshots/{commit}/config.json": "{}"}
        write_files(repository, files | {f"snapshots/{commit}/model.safetensors": weights})

    for commit in ("a" * 40, "b" * 40):  # the second changed only the card
        download(commit, "first")
        run(*words)
    download("c" * 40, "again")
    with pytest.raises(ValueError, match="weights"):
        run(*words)


def test_an_early_refusal_is_in_chinese_when_only_that_is_asked_for(run, capsys):
    assert run("gone.png", "--json", "--lang", "zh") == 1
    assert records(capsys.readouterr().out)[0]["error"] == "文件或文件夹不存在"


def test_resume_refuses_to_mix_runs(run):
    Path("model").mkdir()
    Path("model/model.safetensors").write_bytes(b"first")
    words = ("in", "-o", "out.jsonl", "--model", "model")
    run(*words)
    whole = Path("out.jsonl").read_bytes()
    with pytest.raises(ValueError, match="--resume"):
        run(*words)
    for change, cause in ((["--lang", "en"], "languages"), (["--model", "other"], "model"), (["--csv"], "format")):
        with pytest.raises(ValueError, match=cause):
            run(*words, "--resume", *change)
    with FileLock(".out.jsonl.lock"), pytest.raises(ValueError, match="another run"):
        run(*words, "--resume")
    for content in (whole.replace(b"Brightness", b"Correction"), whole + b"a note\n"):
        Path("out.jsonl").write_bytes(content)
        with pytest.raises(ValueError, match="was changed"):
            run(*words, "--resume")
        assert Path("out.jsonl").read_bytes() == content
    Path("model/model.safetensors").write_bytes(b"again")
    with pytest.raises(ValueError, match="weights"):
        run(*words, "--resume")


def test_only_the_structured_report_identifies_the_patient(run, capsys):
    patient = {"SpecificCharacterSet": "GB18030", "PatientName": "体模^甲", "AccessionNumber": "ACC55"}
    save_series(Path("ct"), [ct_phantom(), ct_phantom(lungs=0.8)], **patient)
    for _ in range(2):
        assert run("ct", "in/1.png", "--json", "--sr", "ct/reports") == 0
        out, err = capsys.readouterr()
        assert not any(secret in out + err for secret in ("体模", "ID-7781", "ACC55"))
        series, picture = records(out)
    assert "No Structured Report" in picture["warnings"][0]
    (path,) = Path("ct/reports").iterdir()
    document = srread(path)
    assert series["structured_report"] == str(path)
    assert (document.VerificationFlag, document.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
    assert (document.StudyInstanceUID, document.PatientID, document.PatientName) == ("1.2.3", "ID-7781", "体模^甲")
    assert set(series["reports"].values()) < {tag.value for tag in document.iterall() if tag.keyword == "TextValue"}
    (evidence,) = document.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    assert len(evidence.ReferencedSOPSequence) == 2
    assert document.ContentSequence[-1].ConceptNameCodeSequence[0].CodeMeaning == "Key Images"


def test_a_misspelt_model_is_named(tmp_path, capsys):
    assert main(["report", "--example", "--model", str(tmp_path / "modle")]) == 1
    assert "modle is not a folder" in capsys.readouterr().err
