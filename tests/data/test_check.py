import json
from itertools import count

import numpy as np
import pytest
from containers import save_dicom
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from m3fm.cli import main
from m3fm.data.checks.images import image_faults
from m3fm.data.checks.manifest import cheap_faults
from m3fm.data.checks.reports import identifiers, is_other_language
from m3fm.data.converters.registry import convert
from m3fm.data.manifest.store import to_dataset

CLEAR = "The lungs are clear and the heart is of normal size."


def picture(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (24, 24), np.uint8)
    return Image.fromarray(noise).resize((200, 200), Image.Resampling.BICUBIC)


def check(folder, capsys, text, *options):
    (folder / "m.csv").write_text(text, encoding="utf-8")
    status = main(["data", "check", str(folder / "m.csv"), *options])
    return status, capsys.readouterr().out


def test_each_fault_is_found_on_its_row_and_no_identifier_is_shown(tmp_path, capsys):
    for seed in range(11):
        picture(seed).save(tmp_path / f"{seed}.png")
    picture(0).resize((150, 170)).point(lambda value: 20 + 0.8 * value).save(tmp_path / "copy.jpg", quality=70)
    (tmp_path / "cut.png").write_bytes((tmp_path / "0.png").read_bytes()[:200])
    rows = [
        ("0.png", CLEAR, "train"),
        ("copy.jpg", CLEAR, "test"),
        ("gone.png", CLEAR, "train"),
        ("cut.png", CLEAR, "train"),
        ("1.png", "", "train"),
        ("2.png", "两肺清晰。", "train"),
        ("3.png", CLEAR * 30, "train"),
        ("4.png", "Clear lungs. Told Dr. Zyxwell.", "train"),
        ("5.png", "Clear lungs. MRN 4455667.", "train"),
        ("6.png", CLEAR, "val"),
        ("6.png", CLEAR, "test"),
    ]
    lines = [f"{image},{report},{split},{patient}" for (image, report, split), patient in zip(rows, count())]
    lines += [f"7.png,{CLEAR},train,Zyxwell", f"8.png,{CLEAR},val,Zyxwell"]
    status, output = check(tmp_path, capsys, "\n".join(["image,report_en,split,patient", *lines]), "--json")
    assert status == 1
    assert sorted((fault["kind"], fault["rows"]) for fault in map(json.loads, output.splitlines())) == [
        *[("empty", [6]), ("identifier", [9]), ("identifier", [10]), ("language", [7]), ("leak", [2, 3])],
        *[("leak", [11, 12]), ("leak", [13, 14]), ("missing", [4]), ("too_long", [8]), ("unreadable", [5])],
    ]
    assert "Zyxwell" not in output
    assert "4455667" not in output


def test_a_sound_manifest_passes_and_a_misspelt_column_does_not(tmp_path, capsys):
    assert check(tmp_path, capsys, f"report_en,patient\n{CLEAR},1") == (0, "1 row (1 without a split): no faults\n")
    status, output = check(tmp_path, capsys, f"report_en,pateint\n{CLEAR},1")
    assert status == 1
    assert "did you mean 'patient'" in output


@pytest.mark.parametrize(
    ("label", "meant"),
    [
        ("Pleural Efusion", "effusion"),
        ("胸腔积夜", "effusion"),
        ("Left pneumothorax", "pneumothorax"),
        ("Rib Fractures", "Rib Fracture"),
    ],
)
def test_a_near_miss_is_a_fault_until_it_has_an_entry(tmp_path, capsys, label, meant):
    others = "Rib Fracture|Grade 1|Grade 2|肺脓肿|Lung Lesion|Pleural Other|Enlarged Cardiomediastinum|Lung Cancer"
    table = f"report_en,labels\n{CLEAR},{others}\n{CLEAR},{label}\n"
    status, output = check(tmp_path, capsys, table, "--json")
    (fault,) = map(json.loads, output.splitlines())
    assert (status, fault["kind"], fault["rows"]) == (1, "label", [3])
    assert f"'{label}'" in fault["message"] and f"'{meant}'" in fault["message"]
    entry = {label: {}} if label != "Rib Fractures" else {meant: {}}
    (tmp_path / "recipe.yaml").write_text(json.dumps({"catalogue": entry}))
    assert check(tmp_path, capsys, table, "--catalogue", str(tmp_path / "recipe.yaml"))[0] == 0


@pytest.mark.parametrize("header", ["Hospital No", "PatientKey", "就诊卡号"])
def test_an_unread_patient_id_is_a_fault(tmp_path, capsys, header):
    table = f"report_en,{header},split\n{CLEAR},A,train\n{CLEAR},A,test\n"
    assert "looks like a patient id" in check(tmp_path, capsys, table)[1]
    assert "same patient is in two splits" in check(tmp_path, capsys, table, "--columns", f"{header}=patient")[1]
    assert check(tmp_path, capsys, table, "--columns", f"{header}=ignore")[0] == 0


@pytest.mark.parametrize(("tag", "leaks"), [("Zyx-12", True), ("Anonymous", False), ("", False)])
def test_patient_ids_inside_dicom_files_count(tmp_path, capsys, tag, leaks):
    for seed in range(2):
        save_dicom(tmp_path / f"IM{seed}", np.asarray(picture(seed)), PatientID=tag)
    status, output = check(tmp_path, capsys, "image,patient,split\nIM0,1,train\nIM1,2,test\n")
    assert (status, "same Patient ID are in two splits: rows 2, 3" in output) == (leaks, leaks)
    assert "ZYX" not in output.upper()


def test_masks_must_be_there_and_fit(tmp_path, capsys):
    picture(0).save(tmp_path / "a.webp")
    picture(0).resize((50, 50)).save(tmp_path / "small.png")
    picture(0).resize((50, 90)).save(tmp_path / "tall.png")
    rows = "".join(f"a.webp,{mask}\n" for mask in ("small.png", "", "gone.png", "tall.png", "m.csv"))
    faults = map(json.loads, check(tmp_path, capsys, f"image,lung_mask\n{rows}", "--json")[1].splitlines())
    assert [(fault["kind"], fault["rows"]) for fault in faults] == [
        ("missing", [4]),
        ("unreadable", [6]),
        ("unreadable", [5]),
    ]


def test_a_lateral_view_is_no_fault(tmp_path, capsys):
    save_dicom(tmp_path / "side.dcm", np.asarray(picture(0)), ViewPosition="LL")
    assert check(tmp_path, capsys, f"image,report_en,patient\nside.dcm,{CLEAR},1")[0] == 0


def test_length_is_measured_by_the_models_tokenizer(tmp_path, capsys):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(tokenizer_object=words, model_max_length=3).save_pretrained(tmp_path / "model")
    table = "report_en\nLungs are clear.\nThe lungs are clear."
    assert "over 3 tokens: row 3\n" in check(tmp_path, capsys, table, "--model", str(tmp_path / "model"))[1]


@given(
    st.lists(
        st.tuples(st.sampled_from(["1", "01", "a", None]), st.sampled_from(["train", "val", "test", None])), min_size=1
    )
)
def test_leaks_are_exactly_the_patients_in_two_splits(pairs):
    dataset = to_dataset({"row": row, "patient": p, "split": s, "report_en": CLEAR} for row, (p, s) in enumerate(pairs))
    expected = [
        row for row, (p, s) in enumerate(pairs) if p and s and any(q == p and t not in (s, None) for q, t in pairs)
    ]
    assert [row for fault in cheap_faults(dataset) for row in fault.rows] == expected


@pytest.mark.parametrize(
    "report",
    [
        "Patient Quorin Vexley has edema.",
        "Name: VEXLEY",
        "Signed by: Vexley, Quorin",
        "Q. Vexley, MD",
        "Call 555-010-4477.",
        "ID A-1234",
        "姓名：甄某某",
        "患者甄虚构，男，两肺清晰。",
        "住院号：4455",
    ],
)
def test_identifiers_are_found(report):
    assert identifiers(report)


@pytest.mark.parametrize(
    "report",
    [
        "A 1.5 x 2.25 cm nodule at T10-T11.",
        "Told Dr. XXXX.",
        "Swan Ganz catheter; Kerley B lines.",
        "患者两肺见斑片影，CT值约-650HU。",
    ],
)
def test_clinical_words_are_not_identifiers(report):
    assert identifiers(report, ["10"]) == []


def test_a_rows_own_name_is_found():
    assert identifiers("vexley has edema.", ["Vexley"]) == ["its own row's name or id"]


def test_languages_are_told_apart():
    german = "Kein Nachweis eines Ergusses. Das Herz ist nicht vergrößert."
    assert [is_other_language(german, lang) for lang in ("de", "en", "zh")] == [False, True, True]
    assert not is_other_language("CT示两肺GGO。", "zh")


def test_cov_ctr_leaks_in_its_published_split_only(data):
    honest, published = (convert("cov_ctr", data / "cov_ctr", published_split=flag) for flag in (False, True))
    assert cheap_faults(honest) + image_faults(honest) == []
    assert [fault.kind for fault in cheap_faults(published)] == ["leak"]
    assert {fault.kind for fault in image_faults(published)} == {"leak"}
