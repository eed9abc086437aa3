import gzip
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from m3fm.cli import main
from m3fm.data.checks.manifest import cheap_faults
from m3fm.data.converters.chexpert import LABELS, report_sections
from m3fm.data.converters.labelled import lung_sides, mask_bounds
from m3fm.data.converters.registry import CONVERTERS, convert
from m3fm.data.manifest.reader import read_manifest

LABEL_HEADER = ",".join(name.replace("_", " ").title() for name in ("no_finding", *LABELS))


def codes(**given):
    return ",".join(given.get(name, "") for name in ("no_finding", *LABELS))


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


def test_a_wrong_name_lists_the_converters(tmp_path, capsys):
    assert main(["data", "convert", "mimic", str(tmp_path), "--output", str(tmp_path / "m.csv")]) == 1
    assert ", ".join(CONVERTERS) in capsys.readouterr().err


@pytest.mark.parametrize(
    ("layout", "folder", "sizes"),
    [
        ("cov_ctr", "cov_ctr", (403, 124, 193)),
        ("nih", "nih", (2076, 289, 495)),
        ("shenzhen", "shenzhen", (452, 67, 143)),
        ("covid_cxr", "covid_cxr", (387, 82, 162)),
    ],
)
def test_public_sets_survive_the_command(data, tmp_path, layout, folder, sizes):
    assert main(["data", "convert", layout, str(data / folder), "--output", str(tmp_path / "m.csv")]) == 0
    dataset = read_manifest(tmp_path / "m.csv")
    assert dataset.to_list() == convert(layout, data / folder).to_list()
    assert Counter(dataset["split"][:]) == dict(zip(("train", "val", "test"), sizes, strict=True))
    assert cheap_faults(dataset) == []


def test_unlabelled_is_not_negative(data):
    rows = [row for row in convert("covid_cxr", data / "covid_cxr") if row["diagnosis"] == "todo"]
    assert rows
    assert not any(row["labels"] or row["absent"] for row in rows)


def test_open_i_forms_agree(data):
    xml, table, r2gen = (
        {
            row["patient"]: row["report_en"]
            for row in convert("open_i", data / "iu_xray", form=form)
            if row["split"] == "val"
        }
        for form in ("xml", "csv", "r2gen")
    )
    assert len(xml) == 296
    assert xml == table == {patient: " ".join(report.split()) for patient, report in r2gen.items()}


@pytest.mark.parametrize(
    ("layout", "table", "suffix", "rows", "positive", "boxes"),
    [
        ("rsna", "stage_2_train_labels", ".dcm", 6, 1, 2),
        ("siim_acr", "train-rle", ".dcm", 7, 3, 3),
        ("nih", "sample_labels", "", 3, None, 0),
    ],
)
def test_publishers_label_files(data, tmp_path, layout, table, suffix, rows, positive, boxes):
    path = Path(shutil.copy(data / f"label_layouts/{table}.head.csv", tmp_path))
    lay_out(tmp_path, {f"images/{line.split(',')[0]}{suffix}": "" for line in path.read_text().splitlines()[1:]})
    dataset = convert(layout, tmp_path)
    assert (len(dataset), sum(map(len, dataset["boxes"]))) == (rows, boxes)
    if positive is None:
        assert dataset[0]["age"] == 60
    else:
        assert (sum(map(len, dataset["labels"])), sum(map(len, dataset["absent"]))) == (positive, rows - positive)


@given(st.sets(st.integers(0, 63), min_size=1))
def test_mask_bounds_match_the_decoded_mask(pixels):
    flat = np.isin(np.arange(64), list(pixels))
    edges = np.flatnonzero(np.diff(flat, prepend=False, append=False))
    xs, ys = np.nonzero(flat.reshape(8, 8))
    runs = " ".join(map(str, np.diff(edges, prepend=0)))
    assert mask_bounds(runs, 8) == (xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1)


@pytest.mark.parametrize(
    ("reading", "sides"),
    [("Left apical TB with right pleural fluid", (True, False)), ("TB of both lungs", (True, True)), ("old TB", ())],
)
def test_lung_sides(reading, sides):
    assert tuple(lung_sides(reading).values()) == sides


def test_nih_keeps_its_test_list_and_patients_together(tmp_path):
    names = [f"{patient:08}_{visit:03}.png" for patient in range(60) for visit in range(2)]
    table = "Image Index,Finding Labels,Patient ID\n" + "".join(f"{name},Mass,{name[:8]}\n" for name in names)
    boxes = f"Image Index,Finding Label,Bbox [x,y,w,h],,,\n{names[0]},Infiltrate,256,512,128,64\n"
    files = {"Data_Entry_2017.csv": table, "test_list.txt": "\n".join(names[:4]), "BBox_List_2017.csv": boxes}
    lay_out(tmp_path, files | {f"images_001/images/{name}": "" for name in names})
    dataset = convert("nih", tmp_path)
    assert dataset["split"][:4] == ["test"] * 4
    assert set(dataset["split"][4:]) == {"train", "val"}
    assert dataset["split"][:] != convert("nih", tmp_path, seed=1)["split"][:]
    assert cheap_faults(dataset) == []
    assert dataset[0]["boxes"] == [{"label": "infiltration", "x": 0.25, "y": 0.5, "width": 0.125, "height": 0.0625}]


def test_shenzhen_reads_its_clinical_readings(tmp_path):
    files = {"CXR_png/CHNCXR_0400_1.png": "", "ClinicalReadings/CHNCXR_0400_1.txt": "female 31yrs\r\nTB, left apex\r\n"}
    lay_out(tmp_path, files)
    (row,) = convert("shenzhen", tmp_path)
    assert (row["sex"], row["age"], row["labels"]) == ("F", 31, ["abnormal", "left_lung", "opacity", "tuberculosis"])


def test_chexpert_uncertain_and_blank_labels(tmp_path):
    paths = [f"train/patient0000{n}/study1/view1_frontal.jpg" for n in (1, 2)]
    cells = [codes(edema="-1.0", pleural_effusion="1.0", fracture="0.0"), codes(no_finding="1.0")]
    rows = "".join(f"CheXpert-v1.0/{path},Male,50,Frontal,AP,{row}\n" for path, row in zip(paths, cells, strict=True))
    lay_out(
        tmp_path, {"train.csv": f"Path,Sex,Age,Frontal/Lateral,AP/PA,{LABEL_HEADER}\n{rows}"} | dict.fromkeys(paths, "")
    )
    ill, well = convert("chexpert", tmp_path)
    assert (ill["patient"], ill["labels"], ill["absent"]) == ("patient00001", ["effusion"], ["fracture"])
    assert set(well["absent"]) == set(LABELS.values()) - {"devices"}
    ill = convert("chexpert", tmp_path, uncertain="present", blank="absent")[0]
    assert (ill["labels"], len(ill["absent"])) == (["edema", "effusion"], 11)
    with pytest.raises(ValueError, match="'uncertain' must be one of"):
        convert("chexpert", tmp_path, uncertain="ones")
    with pytest.raises(ValueError, match="no option 'sections'"):
        convert("chexpert", tmp_path, sections="both")


def test_chexpert_as_downloaded_and_its_validation_set_alone(tmp_path):
    header, first = f"Path,Frontal/Lateral,AP/PA,{LABEL_HEADER}\n", "CheXpert-v1.0 batch 1 (validate & csv)"
    image = "study1/view1_frontal.jpg"

    def table(part, *patients):
        return header + "".join(f"CheXpert-v1.0/{part}/{name}/{image},Frontal,AP,{codes()}\n" for name in patients)

    lay_out(tmp_path, {f"{first}/valid.csv": table("valid", "patient3"), f"{first}/valid/patient3/{image}": ""})
    assert [(row["split"], row["projection"]) for row in convert("chexpert", tmp_path)] == [("val", "AP")]
    batches = {f"CheXpert-v1.0 batch {n + 1} (train {n})/patient{n}/{image}": "" for n in (1, 2)}
    lay_out(tmp_path, {f"{first}/train.csv": table("train", "patient1", "patient2")} | batches)
    assert [Path(row["images"][0]).parts[-4][-10:] for row in convert("chexpert", tmp_path)] == [
        *(" (train 1)", " (train 2)", "valid")
    ]


@pytest.mark.parametrize("names", [("CXR7_IM-1-1.png", "CXR7_IM-1-2.png"), ("7_IM-1-1.dcm.png", "7_IM-1-2.dcm.png")])
def test_open_i_puts_the_frontal_view_first(tmp_path, names):
    images = "".join(f'<parentImage id="CXR7_IM-1-{n}"/>' for n in (1, 2))
    files = {
        "ecgen-radiology/7.xml": f'<eCitation><uId id="CXR7"/>{images}</eCitation>',
        "indiana_projections.csv": "uid,filename,projection\n7,7_IM-1-1.dcm.png,Lateral\n7,7_IM-1-2.dcm.png,Frontal\n",
    }
    lay_out(tmp_path, files | dict.fromkeys(names, ""))
    (row,) = convert("open_i", tmp_path)
    assert ([Path(image).name for image in row["images"]], row["view"]) == (list(names[::-1]), "frontal")


@pytest.mark.parametrize(
    ("report", "findings"),
    [
        (" HISTORY: Cough.\n PA AND LATERAL VIEWS OF THE CHEST: Wet bases.\n IMPRESSION: Edema.", "Wet bases."),
        (" COMPARISON: None.\n CHEST, 2 VIEWS: Wet bases.\n IMPRESION: Edema.", "Wet bases."),
        (" CHEST, TWO VIEWS: ___\n HISTORY: Cough.\n FINDNGS: Wet bases.\n IMPRESSION: Edema.", "Wet bases."),
        (" FINDINGS:\n CHEST: Wet bases.\n IMPRESSION: Edema.", "CHEST: Wet bases."),
        (" PORTABLE CHEST: ___\n HISTORY: Cough.\n IMPRESSION: Edema.", ""),
    ],
)
def test_mimic_headings(report, findings):
    assert [section.strip() for section in report_sections(report)] == [findings, "Edema."]


def test_mimic_groups_views_by_study(tmp_path):
    report = "   FINAL REPORT\n INDICATION: Cough.\n\n FINDINGS:\n LUNGS: Wet\n bases.\n\n"
    report += " IMPRESSION: Edema.\n NOTIFICATION: By phone."
    lay_out(
        tmp_path,
        {
            "mimic-cxr-2.0.0-split.csv.gz": "dicom_id,study_id,subject_id,split\n"
            "a,51,1007,validate\nb,51,1007,validate\n",
            "mimic-cxr-2.0.0-metadata.csv.gz": "dicom_id,ViewPosition\na,LL\nb,PA\n",
            "mimic-cxr-2.0.0-chexpert.csv.gz": f"subject_id,study_id,{LABEL_HEADER}\n1007,51,{codes(edema='1.0')}\n",
            "files/p10/p1007/s51/a.jpg": "",
            "files/p10/p1007/s51/b.jpg": "",
            "files/p10/p1007/s51.txt": report,
        },
    )
    (row,) = convert("mimic_cxr", tmp_path)
    assert [Path(image).name for image in row["images"]] == ["b.jpg", "a.jpg"]
    assert (row["report_en"], row["labels"], row["split"]) == ("LUNGS: Wet bases.", ["edema"], "val")
    assert convert("mimic_cxr", tmp_path, sections="both")[0]["report_en"] == "LUNGS: Wet bases. Edema."
    assert report_sections("IMPRESSION: Clear.") == ("", " Clear.")


def test_covid_19_ct(tmp_path):
    entry = {"id": 4, "report": "左肺斑片影。", "image_path": ["4/0.png"]}
    lay_out(tmp_path, {"annotation.json": json.dumps({"val": [entry]}), "images/4/0.png": ""})
    (row,) = convert("covid_19_ct", tmp_path)
    assert (row["report_zh"], row["patient"], row["split"], len(row["images"])) == ("左肺斑片影。", "4", "val", 1)
    with pytest.raises(ValueError, match="not laid out as cov_ctr"):
        convert("cov_ctr", tmp_path)


def test_figures_are_cut_into_panels(tmp_path):
    panels = [{"xtl": x, "ytl": 0, "xbr": x + 20, "ybr": 30, "label": kind} for x, kind in ((0, "ct"), (20, "cxr"))]
    text = [{"infons": {"file": "f1.jpg"}, "text": "Hazy lungs."}, {"infons": {}, "text": "See the figure."}]
    files = {
        "1.litcovid.released.image.json": [{"pmcid": "PMC1", "url": "PMC1/bin/f1.jpg", "box": panels}],
        "litcovid.figure_text.json": [{"pmcid": "PMC1", "url": "f1.jpg", "text": text}],
    }
    lay_out(tmp_path, {name: json.dumps(value) for name, value in files.items()})
    Image.new("RGB", (40, 30)).save(tmp_path / "PMC1_f1.jpg")
    with pytest.raises(ValueError, match="--panels"):
        convert("covid_19_ct_cxr", tmp_path)
    rows = convert("covid_19_ct_cxr", tmp_path, panels=tmp_path / "panels")
    assert [(row["modality"], row["report_en"]) for row in rows] == [("ct", "Hazy lungs."), ("cxr", "Hazy lungs.")]
    with Image.open(rows[1]["images"][0]) as panel:
        assert panel.size == (20, 30)
