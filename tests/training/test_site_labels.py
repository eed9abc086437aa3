"""A site teaches the default model a label of its own, and sets its own operating point."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from m3fm.cli import main
from m3fm.data.converters.registry import convert


@pytest.fixture(scope="module")
def films(data):
    rows = [row for row in convert("shenzhen", data / "shenzhen") if row["split"] == "val"]
    return {
        ill: [row["images"][0] for row in rows if ("tuberculosis" in row["labels"]) == ill] for ill in (False, True)
    }


def records(capsys, model, *paths):
    capsys.readouterr()
    assert main(["report", *map(str, paths), "--model", str(model), "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_a_new_label_is_stated_under_its_typed_name_with_its_side(films, tmp_path, capsys):
    lines = ["图像路径,标签,患者ID,modality,boxes"]
    for number, path in enumerate(films[False]):
        film, x = Image.open(path).convert("L"), (0.2, 0.68)[number % 2]
        film.save(tmp_path / f"{number}.png")
        ImageDraw.Draw(film).rectangle(list(np.multiply([x, 0.3, x + 0.12, 0.42], film.size * 2)), 255)
        film.save(tmp_path / f"{number}+.png")
        box = json.dumps([{"label": "起搏盒", "x": x, "y": 0.3, "width": 0.12, "height": 0.12}]).replace('"', '""')
        lines += [f"{number}.png,正常,{number},cxr,", f'{number}+.png,起搏盒,{number},cxr,"{box}"'] * (number > 1)
    (tmp_path / "site.csv").write_text("\n".join(lines), "utf-8")
    options = ["--stages.0.cached_views", "1", "--stages.0.layout_views", "0"]
    assert (
        main(["train", "labels", "--data", str(tmp_path / "site.csv"), "--output", str(tmp_path / "m"), *options]) == 0
    )

    plain, right, left = records(capsys, tmp_path / "m", *(tmp_path / f"{name}.png" for name in ("0", "0+", "1+")))
    assert not any("起搏盒" in report for report in plain["reports"].values())
    for record, side in ((right, "right"), (left, "left")):
        assert all("起搏盒" in report for report in record["reports"].values()) and record["priority"] == "abnormal"
        assert [one["side"] for one in record["observations"] if one["finding"] == "起搏盒"] == [side]
        assert "起搏盒" not in record["not_assessed"] and "are clear" not in record["reports"]["en"]


def test_calibrating_reaches_the_sensitivity_and_changes_nothing_else(films, drafter, tmp_path, capsys):
    ill, well = films[True][:20], films[False][:12]
    lines = [f"{path},{'肺结核' if path in ill else '正常'},{number}" for number, path in enumerate(ill + well)]
    (tmp_path / "site.csv").write_text("\n".join(["image,labels,patient", *lines]), "utf-8")
    options = ["--data", str(tmp_path / "site.csv"), "--modality", "cxr", "--output", str(tmp_path / "m")]
    assert main(["calibrate", *options, "--sensitivity", "100%"]) == 0
    (row,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("tuberculosis (cxr)"))
    assert "20 of 32" in row and "-> 1.00" in row

    after = records(capsys, tmp_path / "m", *ill)
    assert all(record["findings"]["tuberculosis"] >= record["thresholds"]["tuberculosis"] for record in after)
    assert "normal" not in {record["priority"] for record in after}
    (before,) = records(capsys, drafter.name, ill[0])
    assert after[0]["findings"] | {"tuberculosis": 0} == pytest.approx(
        before["findings"] | {"tuberculosis": 0}, abs=1e-4
    )
