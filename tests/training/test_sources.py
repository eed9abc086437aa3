import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from containers import save_dicom
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from m3fm.cli import main
from m3fm.data.manifest import cells
from m3fm.training import runner, sources
from m3fm.training.recipe import read_recipe

SPLITS = {0: "train", 1: "val", 2: "test"}  # of the patients that have one


def load(path, *options):
    return sources.load_sources(read_recipe("adapt", ["--sources.0.modality", "cxr", *options]), path)


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), max_size=60))
def test_patients_stay_whole_and_test_rows_stay_out(tmp_path_factory, visits):
    path = tmp_path_factory.mktemp("sources") / "rows.jsonl"
    visits = [(0, True), (1, True), (2, True), *visits]
    rows = ({"report_en": "Clear.", "patient": p, "split": SPLITS.get(p) if told else None} for p, told in visits)
    path.write_text("\n".join(map(json.dumps, rows)))
    shares = [load(path, "--sources.0.fraction", share).to_pandas() for share in ("0.3", "0.6", "1")]
    for share in shares:
        assert (share.groupby("patient").split.nunique() == 1).all()
        assert all(count == [f".:{p}" for p, _ in visits].count(p) for p, count in share.patient.value_counts().items())
    few, more, everyone = (set(share.patient) for share in shares)
    assert ".:1" in few <= more <= everyone == {f".:{patient}" for patient, _ in visits} - {".:2"}


def test_validation_is_capped(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_VALIDATION_ROWS", 3)
    (tmp_path / "rows.csv").write_text("report_en,split\n" + "Clear.,val\nClear.,train\n" * 5)
    assert sorted(load(tmp_path / "rows.csv")["split"]) == ["train"] * 5 + ["val"] * 3


def test_a_run_on_embedded_images_knows_its_data_again(tmp_path):
    def fingerprint(grey):
        Image.new("L", (8, 8), grey).save(file := io.BytesIO(), "PNG")
        table = pa.table({"image": [{"bytes": file.getvalue(), "path": "a.png"}], "split": ["train"]})
        pq.write_table(table, tmp_path / "rows.parquet")
        cells._unpacked_images.cache_clear()  # as in a new process
        return sources.fingerprint(load(tmp_path / "rows.parquet"))

    assert fingerprint(0) == fingerprint(0) != fingerprint(1)


def test_train_takes_the_users_columns_and_keeps_a_dicom_patients_studies_together(tmp_path, monkeypatch):
    for number in range(40):
        save_dicom(tmp_path / f"{number}.dcm", np.zeros((32, 32), np.uint8), PatientID=f"P{number % 10}")
    (tmp_path / "m.csv").write_text("Scan,Dx\n" + "".join(f"{n}.dcm,胸水|Rib Fracture\n" for n in range(40)), "utf-8")
    loaded = []
    monkeypatch.setattr(runner, "train", lambda recipe, data, *_: loaded.append(sources.load_sources(recipe, data)))
    options = ["--columns", "Scan=image,Dx=labels", "--sources.0.modality", "cxr"]
    assert main(["train", "labels", "--data", str(tmp_path / "m.csv"), *options]) == 0
    rows = loaded[0].to_pandas()
    assert list(rows.labels[0]) == ["effusion", "rib_fracture"]
    assert rows.patient.nunique() == 10 and (rows.groupby("patient").split.nunique() == 1).all()
