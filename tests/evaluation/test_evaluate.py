"""`m3fm evaluate` and `m3fm study`, on synthetic images whose bright side says where the nodule is."""

import argparse
import csv
import json
import re
import subprocess
import sys
import zlib
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest
from PIL import Image
from sklearn.metrics import cohen_kappa_score

from m3fm.cli import evaluate, study
from m3fm.evaluation.metrics.bootstrap import Resampler
from m3fm.evaluation.reader_study.scores import cohen_kappa, krippendorff_alpha
from m3fm.processing.catalogue import with_entries

REPORTS = [
    {"en": "The lungs are clear. No pleural effusion.", "zh": "两肺清晰。未见胸腔积液。"},
    {"en": "A nodule lies in the right lung. No pleural effusion.", "zh": "右肺见一枚结节。未见胸腔积液。"},
    {"en": "A nodule lies in the left lung. No pleural effusion.", "zh": "左肺见一枚结节。未见胸腔积液。"},
]
SPLITS = ["train"] * 12 + ["val"] * 12 + ["test"] * 36
TEST = range(24, 60)


class PixelReader:
    languages = ("en", "zh")
    model = SimpleNamespace(config=SimpleNamespace(catalogue={}))

    def halves(self, study):
        grey = next(iter(study.load())).grey
        return np.array([grey[:, :32].mean(), grey[:, 32:].mean()]) / 255

    def draft(self, studies, langs):
        for one in studies:
            halves = self.halves(one)
            kind = 1 + halves.argmax() if halves.max() > 0.3 else 0
            reports = {lang: REPORTS[kind][lang] for lang in langs}
            yield {"input": one.input, "reports": reports, "findings": {"nodule": halves.max()}}

    def embed_images(self, studies):
        vectors = np.array([[*self.halves(one), 0.5] for one in studies])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def embed_texts(self, texts, lang):
        vectors = np.array([np.random.default_rng(zlib.crc32(text.encode())).normal(size=3) for text in texts])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    table = []
    for i, split in enumerate(SPLITS):
        pixels = rng.integers(20, 60, (64, 64), dtype=np.uint8)
        if kind := i % 3:
            pixels[:, 32 * (kind - 1) : 32 * kind] += 150
        Image.fromarray(pixels).save(folder / f"{i}.png")
        truth = {f"report_{lang}": text for lang, text in REPORTS[kind].items()}
        truth["labels"] = "nodule" if kind else "No Finding"
        about = {"patient": f"p{i // 2}", "split": split, "modality": "ct", "sex": "FM"[i // 2 % 2], "age": 20 + i}
        table.append({"image": folder / f"{i}.png", **truth, **about})
    return table


@pytest.fixture
def manifest(rows, tmp_path):
    return write_csv(tmp_path / "manifest.csv", rows)


@pytest.fixture
def system(tmp_path):
    def write(name, kind=lambda i: i % 3, numbers=TEST, **changes):
        records = [
            {"input": f"{i}.png", "reports": REPORTS[kind(i)], "findings": {"nodule": 0.8 if kind(i) else 0.1}}
            | changes.get(f"row_{i}", {})
            for i in numbers
        ]
        return write_lines(tmp_path / f"{name}.jsonl", records)

    return write


@pytest.fixture
def m3fm(capsys, monkeypatch):
    monkeypatch.setattr(evaluate, "load_model", lambda name, device: PixelReader())
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers()
    evaluate.add_parser(commands)
    study.add_parser(commands)

    def run(*arguments):
        args = parser.parse_args(map(str, arguments))
        assert args.run(args) == 0
        output = capsys.readouterr().out
        return json.loads(output) if "--json" in arguments else output

    return run


@pytest.fixture
def score(m3fm, manifest):
    quick = ("--meteor", "none", "--resamples", 200, "--json")
    return lambda *arguments, data=manifest: m3fm("evaluate", "--data", data, *quick, *arguments)


def test_a_constant_report_cannot_win(system, score):
    result = score("--predictions", system("constant", lambda i: 1))
    assert result["en"]["bleu4"] > 50
    assert result["en"]["finding_accuracy"] == result["zh"]["finding_accuracy"] == 0.5
    assert result["controls"]["nearest"]["zh"]["finding_recall"] == 1
    text = " ".join(result["verdict"])
    assert "ONE REPORT for 100%" in text and text.count("DOES NOT BEAT") == 9 and " beats " not in text
    assert "DOES NOT BEAT its strongest control, the nearest training image's report, on balanced accuracy" in text


def test_a_model_is_run_saved_and_scored_again_without_it(score, tmp_path):
    saved, page = tmp_path / "saved.jsonl", tmp_path / "page.html"
    result = score("--model", "reader", "--save-predictions", saved, "--html", page)
    assert (result["studies"], result["patients"], result["split"]) == (36, 18, "test")
    assert (result["zh"]["rouge_l"], result["zh"]["label_accuracy"], result["zh"]["embedding_distance"]) == (100, 1, 0)
    assert result["controls"]["constant"]["en"]["embedding_distance"] > 0.1
    assert result["controls"]["shuffled"]["difference"]["en"]["intervals"]["finding_accuracy"][0] > 0
    assert "DOES NOT BEAT its strongest control" in result["verdict"][0]  # the nearest image's report is right too
    assert result["subgroups"]["sex F"]["studies"] == 18 and result["subgroups"]["age 60 and over"]["studies"] == 20
    nodule = result["classification"]["ct"]["labels"]["nodule"]
    validation = [json.loads(line)["findings"]["nodule"] for line in saved.read_text("utf-8").splitlines()[36:]]
    assert nodule["threshold"] == pytest.approx(min(value for value in validation if value > 0.3))
    assert page.read_text("utf-8").count("image/svg+xml") == 2
    assert score("--predictions", saved)["classification"] == result["classification"]
    with pytest.raises(ValueError, match="exists"):
        score("--model", "reader", "--save-predictions", saved)


def test_thresholds_never_come_from_the_scored_rows(system, score):
    result = score("--predictions", system("val", numbers=range(12, 24)), "--split", "val")
    nodule = result["classification"]["ct"]["labels"]["nodule"]
    assert (nodule["auc"], nodule["sensitivity"]) == (1, None)
    assert nodule["calibration_error"] == pytest.approx((8 * 0.2 + 4 * 0.1) / 12, abs=1e-6)
    assert any("Sensitivity and specificity of nodule" in line for line in result["not_run"])


def test_refusing_hard_studies_gains_nothing(system, score):
    def kind(i):
        return 1 if i in (24, 27) else i % 3

    refusals = system("refusing", kind, row_24={"error": "no"}, row_27={"error": "no"})
    result = score("--predictions", refusals, "--compare", system("answering", kind))
    gap = result["comparison"]["difference"]
    assert max(gap["en"]["finding_accuracy"], gap["en"]["rouge_l"], gap["classification"]["ct"]["mean_auc"]) < 0
    assert result["refused"] == [2] and "2 of 36 studies were refused" in result["verdict"][0]
    skipped = score("--predictions", refusals, "--skip-refused")
    assert skipped["en"]["finding_accuracy"] == 1 and "2 refused studies are left out" in skipped["notes"][0]


def test_seeds_and_paired_comparison(system, score):
    right, constant = system("right"), system("constant", lambda i: 0)
    result = score("--predictions", right, constant, "--compare", constant)
    assert result["en"]["finding_accuracy"] == 0.75
    assert result["en"]["sd"]["finding_accuracy"] == pytest.approx(np.std([1, 0.5], ddof=1), abs=1e-6)
    assert result["comparison"]["difference"]["en"]["intervals"]["finding_accuracy"] == [0.25, 0.25]


def test_telling_modalities_apart_earns_nothing(rows, system, score, tmp_path):
    table = [
        {"image": row["image"], "split": row["split"], "modality": "ct" if i % 2 else "cxr"}
        | {"labels": "nodule" if (i % 2 == 1) != (i % 5 == 0) else "No Finding"}
        for i, row in enumerate(rows)
    ]
    result = score("--predictions", system("guess", lambda i: i % 2), data=write_csv(tmp_path / "mixed.csv", table))
    assert [own["mean_auc"] for own in result["classification"].values()] == [0.5, 0.5]
    assert (result["en"]["label_accuracy"], result["en"]["bleu4"]) == (0.5, None)


def test_labels_are_read_through_the_catalogue_on_both_sides(rows, system, score, tmp_path):
    ill = ["Nodule", "Pulmonary Nodules", "肺結節"]
    table = [
        {"Scan": row["image"], "set": row["split"], "标签": ill[i // 3 % 3] if i % 3 else "正常"}
        for i, row in enumerate(rows)
    ]
    scores = {f"row_{i}": {"findings": {"Lung Nodule": 0.8 if i % 3 else 0.1}} for i in TEST}
    arguments = ("--predictions", system("other", **scores), "--columns", "Scan=image")
    result = score(*arguments, data=write_csv(tmp_path / "own.csv", table))
    nodule = result["classification"]["unspecified"]["labels"]["nodule"]
    assert (nodule["positives"], nodule["auc"], result["en"]["label_accuracy"]) == (24, 1, 1)

    truth = [{"input": f"{i}.png", "labels": [table[i]["标签"]]} for i in TEST]
    assert score(*arguments, data=write_lines(tmp_path / "truth.jsonl", truth))["zh"]["label_accuracy"] == 1
    table[-1]["标签"] = "Noduel"
    assert (
        "'noduel' is not in the catalogue" in score(*arguments, data=write_csv(tmp_path / "own.csv", table))["notes"][0]
    )


def test_a_taught_finding_is_scored_in_reports_by_the_models_own_names(rows, score, tmp_path, monkeypatch):
    names = {"en": ["Rib Fracture"], "zh": ["肋骨骨折"]}

    class Taught(PixelReader):
        model = SimpleNamespace(config=SimpleNamespace(catalogue=with_entries({"rib_fracture": {"names": names}})))

        def draft(self, studies, langs):
            for record in super().draft(studies, langs):
                chance = record["findings"]["nodule"]
                reports = {"en": "Rib Fracture.", "zh": "可见肋骨骨折。"} if chance > 0.3 else REPORTS[0]
                yield record | {"reports": reports, "findings": {"rib_fracture": chance}}

    monkeypatch.setattr(evaluate, "load_model", lambda name, device: Taught())
    table = [{"image": row["image"], "labels": "肋骨骨折" if i % 3 else "正常"} for i, row in enumerate(rows[:12])]
    result = score("--model", "taught", data=write_csv(tmp_path / "own.csv", table))
    assert result["classification"]["unspecified"]["labels"]["rib_fracture"]["auc"] == 1
    assert result["en"]["label_accuracy"] == result["zh"]["label_accuracy"] == 1


def test_a_single_sample_without_java(m3fm, system, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    truth = write_lines(tmp_path / "truth.jsonl", [{"input": "25.png", "reports": REPORTS[1], "labels": ["nodule"]}])
    text = m3fm("evaluate", "--predictions", system("one", numbers=[25]), "--references", truth)
    assert re.search(r"BLEU-4 +100.0\n", text) and re.search(r"\nCIDEr +n/a", text)
    for cause in ("needs Java", "no intervals", "one class only", "shuffled control", "--train", "CIDEr: it is undef"):
        assert cause in text


def test_empty_predictions_are_said(system, score):
    result = score("--predictions", system("empty", **{f"row_{i}": {"reports": {"en": ""}} for i in TEST}))
    assert result["en"]["bleu4"] == 0 and "100.0% of the reports are empty" in result["verdict"][0]
    assert any(line.startswith("Chinese: it has references") for line in result["not_run"])
    refused = score("--predictions", system("none", **{f"row_{i}": {"error": "no"} for i in TEST}))
    assert refused["zh"]["finding_accuracy"] == 0 and "36 of 36" in refused["verdict"][0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"numbers": []}, "is empty"),
        ({"numbers": range(24, 59)}, r"1 of 36 studies in the test split .* no prediction, such as .*59.png"),
        ({"numbers": range(24, 61)}, "1 predictions match no study, such as 60.png"),
        ({"numbers": [*TEST, 30]}, "two predictions"),
        ({"row_25": {"findings": {"nodule": 7}}}, "line 2: findings.nodule"),
        ({"row_25": {"reports": {"en": "x" * 20_001}}}, "line 2: reports.en.* 20000"),
    ],
)
def test_bad_predictions_are_refused(system, score, changes, message):
    with pytest.raises(ValueError, match=f"bad.jsonl.*{message}"):
        score("--predictions", system("bad", **changes))


def test_training_rows_of_scored_patients_lend_nothing(rows, system, score, tmp_path):
    train = write_csv(tmp_path / "train.csv", [row | {"split": "train"} for row in rows[24:]])
    result = score("--predictions", system("right"), "--train", train)
    assert list(result["controls"]) == ["shuffled"] and "36 training or validation rows share" in result["notes"][0]


def test_one_lost_image_does_not_stop_the_nearest_control(rows, system, score, tmp_path):
    table = [row | {"image": tmp_path / "25.png"} if i == 25 else row for i, row in enumerate(rows)]
    result = score("--predictions", system("right"), data=write_csv(tmp_path / "lost.csv", table))
    assert result["controls"]["nearest"]["en"]["finding_recall"] > 0.9


def test_the_page_opens_with_the_strongest_control_and_the_failures(rows, score, tmp_path):
    sideless = [{"en": "The lungs are clear."}, {"en": "A nodule lies in the right lung."}]
    records = [{"input": f"{i}.png", "reports": sideless[i % 3 > 0], "not_assessed": ["opacity"]} for i in TEST]
    predictions, page = write_lines(tmp_path / "sideless.jsonl", records), tmp_path / "page.html"
    for data, answer in ((rows, "does not beat"), (rows[24:], "beats")):  # with and without the nearest-image control
        score("--predictions", predictions, "--html", page, data=write_csv(tmp_path / "site.csv", data))
        first = " ".join(re.sub("<.*?>", " ", page.read_text("utf-8").split("<body>")[1].split("Verdict")[0]).split())
        assert f"English: it {answer} its strongest control" in first
        assert "sideless.jsonl on" in first and "site.csv" in first and "Chance is 0.5" in first and "BLEU" not in first
        assert re.search(r"no better than chance .*left lung 0.50 found 0 of 12 Better than chance: nodule 1.00", first)
        assert re.search(r"Not assessed by this system, .*: [\w ]*opacity \(24\)", first)


def test_report_text_stays_text_in_the_page(system, score, tmp_path):
    markup = "<script>document.title = 1</script><b>Left lung nodule."
    result = score("--predictions", system("markup", row_24={"reports": {"en": markup}}), "--html", tmp_path / "p.html")
    page = (tmp_path / "p.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page and "<b>" not in page and "image/jpeg" in page
    assert not re.findall(r'(?:src|href)="(?!data:)', page)
    assert "lies in" not in json.dumps(result) and ".png" not in json.dumps(result)


def test_predictions_are_scored_without_torch(system):
    path = str(system("right"))
    code = (
        "import sys; from m3fm.cli import main;"
        f"status = main(['evaluate', '--predictions', {path!r}, '--references', {path!r}, '--meteor=none']);"
        "sys.exit(status or bool({'torch', 'evaluate', 'transformers', 'matplotlib'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "") and "Verdict" in done.stdout


def test_reader_study_round_trip(m3fm, system, manifest, tmp_path):
    good, formula = system("alpha"), "=1+1"
    poor = system("beta", **{f"row_{i}": {"reports": {"en": formula if i > 24 else ""}} for i in TEST})
    export = ("study", "export", good, poor, "--data", manifest, "--output", tmp_path / "study", "--readers", 2)
    m3fm(*export, "--with-references")
    sheets, orders = sorted((tmp_path / "study/for_readers").glob("*.xlsx")), []
    for path in sheets:
        book = openpyxl.load_workbook(path)
        lines = list(book.active.iter_rows(min_row=3))
        assert len(lines) == 36 + 35 and {line[2].data_type for line in lines} == {"s"}
        assert not re.search("alpha|beta|references", str(list(book.active.values)))
        orders.append([line[1].value for line in lines])
        for line in lines:
            assert (path.parent / line[1].hyperlink.target).is_file()
            line[3].value = "no" if line[2].value == formula else " Yes"
        book.save(path)
    assert orders[0] != orders[1]
    with (tmp_path / "saved.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(book.active.values)

    key = ("--key", tmp_path / "study/key.json")
    result = m3fm("study", "score", sheets[0], tmp_path / "saved.csv", *key, "--json")
    assert {name: own["helpful"] for name, own in result["systems"].items()} == {"references": 1, "alpha": 1, "beta": 0}
    assert result["agreement"]["all readers"]["alpha"] == result["differences"]["alpha − beta"]["helpful"] == 1
    assert "Agreement needs two readers" in m3fm("study", "score", sheets[0], *key)
    with pytest.raises(ValueError, match="already marked"):
        m3fm("study", "score", sheets[0], sheets[0], *key)
    with pytest.raises(ValueError, match="exists"):
        m3fm(*export)


def test_agreement_matches_its_definitions():
    marks = np.random.default_rng(0).choice([0, 1, 1, np.nan], (40, 3))
    resampler, items = Resampler(range(40), 0), np.arange(40)
    both = marks[~np.isnan(marks[:, :2]).any(axis=1)]
    kappa = cohen_kappa(resampler, items, marks[:, 0], marks[:, 1])[1][0]
    assert kappa == pytest.approx(cohen_kappa_score(both[:, 0], both[:, 1]))
    units = [unit for row in marks if len(unit := row[~np.isnan(row)]) > 1]
    pooled = np.concatenate(units)
    within = sum((unit[:, None] != unit).sum() / (len(unit) - 1) for unit in units)
    between = (pooled[:, None] != pooled).sum() / (len(pooled) - 1)
    assert krippendorff_alpha(resampler, items, marks)[0] == pytest.approx(1 - within / between)
