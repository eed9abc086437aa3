import csv
import json
import tempfile
from pathlib import Path

import pytest
from datasets import ClassLabel, Dataset, Features, Image, Value
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook

from m3fm.data.manifest import store
from m3fm.data.manifest.cells import text
from m3fm.data.manifest.reader import languages, read_manifest, typed_labels
from m3fm.data.manifest.store import to_dataset
from m3fm.data.manifest.writing import WRITERS, write_manifest
from m3fm.processing.catalogue import with_entries

PLAIN = 'image,report_zh,patient,split\nscans/a.png,"两肺清晰, 心影不大。",007,train\n'


def read(folder, content, name="m.csv", saved_as="utf-8", **options):
    (folder / name).write_bytes(content.encode(saved_as))
    return read_manifest(folder / name, **options)


def content(dataset):
    return dataset.remove_columns("row").to_list()


@pytest.mark.parametrize(
    ("saved", "row"),
    [
        ("\ufeff" + PLAIN.replace("\n", "\r\n"), 2),
        ("sep=;\nImage;Report ZH;Patient ID;Split\nscans\\a.png;两肺清晰, 心影不大。;007;Training\n;;;\n", 3),
        ("Patient\nChest films, ward 3\n\n" + PLAIN.replace("split\n", "split\n\n,,,\n"), 7),
        ("image\treport_zh\tpatient\tsplit\t\nscans/a.png\t两肺清晰, 心影不大。\t007\ttrain\t\n", 2),
        (PLAIN.replace("scans/a.png", r"D:\export\scans\a.png"), 2),
    ],
)
def test_tables_as_people_save_them(tmp_path, saved, row):
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans/a.png").touch()
    dataset = read(tmp_path, saved)
    assert content(dataset) == content(read(tmp_path, PLAIN))
    first = dataset[0]
    assert (first["row"], first["patient"], first["images"]) == (row, "007", [str(tmp_path / "scans/a.png")])


def test_gbk_is_refused_with_the_option_that_reads_it(tmp_path):
    with pytest.raises(ValueError, match=r"m\.csv.*--encoding: gb18030"):
        read(tmp_path, PLAIN, saved_as="gbk")
    assert read(tmp_path, PLAIN, saved_as="gbk", encoding="gb18030")[0]["report_zh"] == "两肺清晰, 心影不大。"


def test_a_label_is_one_name_however_it_is_typed(tmp_path):
    cells = ["œdème|mass", "œde\u0300me;ｍａｓｓ", '"Œdème\nMass"']
    (tmp_path / "m.csv").write_text("image,labels\n" + "".join(f"a.png,{cell}\n" for cell in cells), "utf-8")
    assert list(read_manifest(tmp_path / "m.csv")["labels"]) == [["mass", "œdème"]] * 3


def test_labels_mean_one_thing_in_either_language_and_new_ones_keep_their_spelling(tmp_path):
    cells = ["Pleural Effusion", "胸水、肺結核", "正常", "Rib Fracture|TB", "rib fracture;肋骨骨折", "Lung Opacity"]
    dataset = read(tmp_path, "image,labels\n" + "".join(f"a,{cell}\n" for cell in cells))
    assert dataset["labels"][:] == [
        *(["effusion"], ["effusion", "tuberculosis"], [], ["rib_fracture", "tuberculosis"]),
        *(["rib_fracture", "肋骨骨折"], ["opacity"]),
    ]
    assert dataset["absent"][1] == ["rib_fracture", "肋骨骨折"]  # and not the opacity that tuberculosis implies
    write_manifest(dataset, tmp_path / "again.xlsx")
    typed = {"rib_fracture": "Rib Fracture", "肋骨骨折": "肋骨骨折"}
    assert typed_labels(dataset) == typed_labels(read_manifest(tmp_path / "again.xlsx")) == typed
    assert typed_labels(dataset.select([0, 3])) == {"rib_fracture": "Rib Fracture"}

    catalogue = with_entries({"rib_fracture": {"names": {"zh": ["肋骨骨折"]}}})
    assert read_manifest(tmp_path / "m.csv", catalogue=catalogue)["labels"][4] == ["rib_fracture"]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("患者ID,图像路径,影像所见,诊断意见,标签,数据集,性别", {}),
        ("病歷號,影像路徑,影像所見,診斷意見,標籤,劃分,性別", {}),
        ("MRN,File Name,Findings,Impression,Label,Set,Gender", {}),
        ("Who,Scan,Body,End,Dx,Part,sex", {"who": "patient", "image": "Scan", "Body": "findings", "End": "impression"}),
    ],
)
def test_a_hospitals_own_headers(tmp_path, header, columns):
    columns = columns and columns | {"Dx": "labels", "Part": "split"}
    (row,) = read(
        tmp_path, f"{header}\n007,a.png,右侧肋膈角变钝,诊断意见：胸水。,胸腔积液,验证集,女\n", columns=columns
    )
    assert row["report_zh"] == "影像所见：右侧肋膈角变钝\n诊断意见：胸水。"
    assert (row["patient"], row["labels"], row["split"], row["sex"]) == ("007", ["effusion"], "val", "F")
    assert row["images"] == [str(tmp_path / "a.png")]


def test_sections_join_unless_they_are_something_else(tmp_path):
    dataset = read(tmp_path, "findings,impression\nClear.,Normal.\n,Edema.\n")
    assert dataset["report_en"][:] == ["FINDINGS: Clear.\nIMPRESSION: Normal.", "IMPRESSION: Edema."]
    assert not languages(read(tmp_path, "image,findings\na,Mass\n"))
    (row,) = read(tmp_path, "report_en,findings,impression\nWhole.,Clear.,Normal.\n")
    assert (row["report_en"], row["findings"], row["impression"]) == ("Whole.", "Clear.", "Normal.")


@pytest.mark.parametrize(("columns", "cause"), [({"Who": "patient"}, "no column 'who'"), ({"id": "person"}, "none of")])
def test_a_wrong_pair_of_columns_is_refused(tmp_path, columns, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, "image,id\na,1\n", columns=columns)


def test_masks_projections_and_pictures_to_refuse(tmp_path):
    table = "image,Pleural Effusion Mask,has_mask,view,modality\na.webp,masks/a.png,yes,AP supine,other\nb,,no,,\n"
    dataset = read(tmp_path, table)
    assert dataset["effusion_mask"][:] == [str(tmp_path / "masks/a.png"), None]
    assert (dataset[0]["has_mask"], dataset[0]["projection"], dataset[0]["modality"]) == ("yes", "AP", "other")
    write_manifest(dataset, tmp_path / "out/m.jsonl")
    assert json.loads((tmp_path / "out/m.jsonl").read_text().splitlines()[0])["effusion_mask"] == "../masks/a.png"


def test_one_column_keeps_its_commas(tmp_path):
    assert read(tmp_path, "Report export\nreport_en\nClear, age.\n")[0]["report_en"] == "Clear, age."


def test_excel_is_read_as_shown(tmp_path):
    book = Workbook()
    book.active.append(["Notes on the export"])
    sheet = book.create_sheet()
    for row in (["Ward 3"], [], ["Image", "Patient", "Age"], ["a.png", 12, 61.5]):
        sheet.append(row)
    sheet["B4"].number_format = "0000"
    book.save(tmp_path / "m.xlsx")
    (record,) = read_manifest(tmp_path / "m.xlsx")
    assert (record["row"], record["patient"], record["age"]) == (4, "0012", 61.5)


def test_unlisted_labels_are_absent_only_in_labelled_rows(tmp_path):
    dataset = read(tmp_path, "image,labels\na,No Finding\nb,Effusion|Pleural Thickening\nc,\nd,effusion\n")
    assert dataset["labels"][:] == [[], ["effusion", "pleural_thickening"], [], ["effusion"]]
    assert dataset["absent"][:] == [["effusion", "pleural_thickening"], [], [], ["pleural_thickening"]]
    explicit = read(tmp_path, "image,labels,absent\na,mass,\nb,nodule,edema\n")
    assert explicit["absent"][:] == [[], ["edema"]]


def test_a_late_column_and_a_late_label_reach_every_row(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "BATCH", 1)
    lines = [{"image": "a", "labels": ["mass"]}, {"report_de": "Frei.", "labels": ["edema"], "report_id": 5}]
    dataset = read(tmp_path, "\n".join(map(json.dumps, lines)), "m.jsonl")
    assert languages(dataset) == ["de"]
    assert (dataset["report_de"][:], dataset["absent"][:]) == ([None, "Frei."], [["edema"], ["mass"]])


@pytest.mark.parametrize(
    ("name", "saved", "message"),
    [
        ("m.csv", "", "empty"),
        ("m.csv", "image,split\n", "no row"),
        ("m.csv", "a,b\n1,2\n", "header.*图像路径.*--columns"),
        ("m.csv", "MRN,scan\n1,Secret\n", "no row of images.*--columns"),
        ("m.csv", "image,set\na,Secret\n", "'set' must be train.*set=ignore"),
        ("m.csv", "image,split\na,train\nb,Secret\n", "row 3: 'split' must be train, val, test"),
        ("m.csv", "image,report_en\na,Secret, more\n", "row 2 has more cells"),
        ("m.csv", 'image,report_en\na,"Secret\nb,c\n', "row 2: .*quote"),
        ("m.csv", "image,report\na,Secret\n", "needs its language"),
        ("m.csv", "image,Image\na,b\n", "two columns"),
        ("m.csv", "image,label\na,1\n", "must name findings"),
        ("m.csv", "image,labels,absent\na,mass,mass\n", "in both"),
        ("m.csv", "image,manifest_version\na,2\n", "upgrade"),
        ("m.jsonl", '{"image": "a"}\n{"image": "Secret\n', "row 2 is not"),
        ("m.xlsx", "Secret", "zip"),
        ("m.parquet", "Secret" * 9, "Parquet"),
        ("m.xls", "Secret", "save it as"),
    ],
)
def test_errors_name_the_file_and_the_cause_but_no_value(tmp_path, name, saved, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}") as error:
        read(tmp_path, saved, name)
    assert "Secret" not in str(error.value)


CELLS = st.text("=+-@'\",;|\t\n 0aé肺", max_size=8).map(text)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4), st.sampled_from(list(WRITERS)))
def test_written_manifests_read_back_the_same_after_a_move(rows, suffix):
    def records(folder):
        shared = {"images": [f"{folder}/-a%1.png", f"{folder}/x/b.png"], "labels": ["mass"], "absent": [], "age": 0.5}
        box = {"label": "mass", "x": 0.1, "y": 0.2, "width": 1 / 3, "height": 0.4}
        return to_dataset(shared | {"report_en": a, "patient": b, "boxes": [box]} for a, b in rows)

    with tempfile.TemporaryDirectory() as scratch:
        old, new = Path(scratch, "old").resolve(), Path(scratch, "new").resolve()
        write_manifest(records(old), old / f"m{suffix}")
        old.rename(new)
        assert content(read_manifest(new / f"m{suffix}")) == content(records(new))


@pytest.mark.parametrize("formula", ["=1+1", "＝1+1"])
def test_written_cells_are_never_formulas_and_nothing_is_overwritten(formula, tmp_path):
    dataset = to_dataset([{"report_en": formula}])
    write_manifest(dataset, tmp_path / "m.csv")
    write_manifest(dataset, tmp_path / "m.xlsx")
    (row,) = csv.DictReader((tmp_path / "m.csv").read_text("utf-8-sig").splitlines())
    assert (row["report_en"], row["manifest_version"]) == (f"'{formula}", "1")
    assert read_manifest(tmp_path / "m.csv")[0]["report_en"] == formula
    assert [cell.data_type for cell in load_workbook(tmp_path / "m.xlsx").active[2] if cell.value == formula] == ["s"]
    with pytest.raises(FileExistsError, match="--overwrite"):
        write_manifest(dataset, tmp_path / "m.csv")


def test_no_copy_is_kept_and_none_goes_stale(tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    first, second = read(tmp_path, "report_en\nLeft.\n"), read(tmp_path, "report_en\nRite.\n")
    assert (first[0]["report_en"], second[0]["report_en"]) == ("Left.", "Rite.")
    assert not first.map(lambda row: row).cache_files
    assert not list((tmp_path / "temp").iterdir())


def test_a_hub_data_set_with_embedded_images(tmp_path, monkeypatch):
    features = Features(
        {"image": Image(decode=False), "label": ClassLabel(names=["normal", "Mass"]), "patient": Value("string")}
    )
    for split, label in (("train", 1), ("validation", 0), ("test", -1)):
        row = {"image": [{"bytes": split.encode(), "path": "a.png"}], "label": [label], "patient": ["01"]}
        Dataset.from_dict(row, features).to_parquet(tmp_path / f"data/{split}-00000-of-00001.parquet")
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, repo_type: str(tmp_path))
    rows = {row["split"]: row for row in read_manifest("clinic/chests")}
    assert Path(rows["val"]["images"][0]).read_bytes() == b"validation"
    assert [(rows[s]["labels"], rows[s]["absent"]) for s in ("train", "val", "test")] == [
        (["mass"], []),
        ([], ["mass"]),
        ([], []),
    ]
    with pytest.raises(FileNotFoundError, match="no such file or folder"):
        read_manifest("clinic/chests.csv")


def test_a_card_names_the_tables(tmp_path):
    (tmp_path / "README.md").write_text(
        "---\nconfigs:\n- config_name: default\n  data_files:\n  - split: test\n    path: b.csv\n---\n"
    )
    (tmp_path / "a.csv").write_text("image\na.png\n")
    (tmp_path / "b.csv").write_text("file_name\nb.png\n")
    assert [(row["images"], row["split"]) for row in read_manifest(tmp_path)] == [([str(tmp_path / "b.png")], "test")]
