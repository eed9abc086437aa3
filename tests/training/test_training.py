import json

import numpy as np
import pytest
import torch
import toy
from containers import save_dicom
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from torch.nn.utils.rnn import pad_sequence
from toy import train, weights
from transformers import AutoModel, Seq2SeqTrainer, Seq2SeqTrainingArguments

from m3fm import M3FMConfig
from m3fm.checkpoint import load
from m3fm.cli import main
from m3fm.data.manifest.reader import read_manifest
from m3fm.evaluation.trainer_metrics import build_compute_metrics
from m3fm.losses import findings_loss, info_nce
from m3fm.training import trainer
from m3fm.training.calibration.held_out import HeldOut
from m3fm.training.calibration.thresholds import platt, score_that_clears, validate
from m3fm.training.images.augmentation import Augmentation
from m3fm.training.recipe import BUILT_IN, read_recipe
from m3fm.training.sources import load_sources
from m3fm.training.stages import classifier
from m3fm.training.targets import DOUBT, known_findings, lung_targets, mirror, training_targets
from m3fm.training.text.padding import next_token_logits, text_features

SHORT = [
    {"stage": "classifier", "tuned_blocks": 1, "cached_views": 2, "epochs": 2},
    {"stage": "calibrate", "gate_images": 8, "only_validated": False},
]


@pytest.fixture
def manifest(toy_checkpoint):
    return toy_checkpoint.parent / "manifest.csv"


@pytest.mark.parametrize("path", sorted(BUILT_IN.glob("*.yaml")), ids=lambda path: path.stem)
def test_built_in_recipes_take_overrides(path):
    recipe = read_recipe(path.stem, ["--seed=3", "--stages.0.learning-rate", "1e-5"])
    assert (recipe.seed, recipe.stages[0].learning_rate) == (3, 1e-5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--stages.0.epoch", "2"], "did you mean 'epochs'"),
        (["--format", "3"], "format"),
        (["--stages.9.epochs", "2"], "names nothing"),
        (["--seed"], "pairs"),
        (["--stages", "[{stage: classifier}]"], "'calibrate' stage must follow"),
        (["--stages", "[{stage: multimedlm}]"], "scores would be random"),
        (["--stages.2", "{stage: margin}"], "'multimedlm' stage must come first"),
    ],
)
def test_a_bad_recipe_says_why(words, message):
    with pytest.raises(ValueError, match=message):
        read_recipe("zero_shot", words)


@pytest.mark.parametrize("name", ["zero_shot", "paper"])
def test_the_zero_shot_recipes_keep_images_and_chinese_apart(data, name):
    rows = load_sources(read_recipe(name), data).to_pandas()
    imaged, chinese = rows.images.str.len() > 0, rows.report_zh.notna()
    training = rows.split == "train"
    assert set(rows.split) == {"train", "val"}
    assert ((imaged & training).sum(), (chinese & training).sum()) == (223, 180)
    assert not set(rows.patient[imaged & training]) & set(rows.patient[chinese])


def test_a_disease_is_left_out_of_training_and_validation(data):
    unseen = read_recipe("paper", ["--sources", "[{path: cov_ctr, layout: cov_ctr, labelled: {covid_19: false}}]"])
    rows = load_sources(unseen, data).to_pandas()
    assert rows.split.value_counts().to_dict() == {"train": 230, "val": 56}
    assert not rows.labels.str.len().any()


def test_a_loaded_model_fetches_no_kernels(toy_checkpoint):
    assert not AutoModel.from_pretrained(toy_checkpoint).use_kernels


def test_losses_match_their_formulas():
    eye, scale = torch.eye(3), torch.tensor(2.0)
    assert info_nce(eye, eye, scale, torch.tensor([True, True, False])) == pytest.approx(np.log(1 + np.exp(-2)))
    assert info_nce(eye, eye, scale, torch.zeros(3).bool()) == 0
    assert findings_loss(torch.zeros(2, 2), torch.tensor([[1, 0], [np.nan] * 2])) == pytest.approx(2 * np.log(2))


def test_calibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(-1, 2, 20_000)
    probabilities = 1 / (1 + np.exp(-logits))
    truth = rng.random(len(logits)) < probabilities
    finding = HeldOut(3 * logits + 3, truth * 1.0, truth * 1.0, np.arange(len(truth)), np.arange(len(truth)) // 250)
    assert platt(finding) == pytest.approx((1 / 3, -1), abs=0.06)
    limit = score_that_clears(0.95, probabilities, finding._replace(sources=np.zeros(len(truth), int)))
    assert (probabilities[~truth] < limit).mean() == pytest.approx(0.95, abs=0.01)


def test_a_disease_that_one_set_labels_is_calibrated_on_the_sets_that_predate_it(tmp_path):
    """Four in five of the ward have it, and nothing in their images shows which."""
    toy.chest("cxr").save(tmp_path / "a.png")
    for name, count in (("ward", 40), ("archive", 160)):
        labels = ["covid_19" if name == "ward" and row % 5 else "No Finding" for row in range(count)]
        lines = [f"a.png,{label},cxr,{name}{row},{('train', 'val')[row % 2]}" for row, label in enumerate(labels)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["image,labels,modality,patient,split", *lines]))

    def chances(name, predates):
        sources = [{"path": "ward.csv"}, {"path": "archive.csv", "predates": predates}]
        stages = [*toy.SCORES, {"stage": "joint", "epochs": 20, "learning_rate": 0.1}]
        recipe = toy.write_recipe(tmp_path, stages, sources=sources, findings={"cxr": ["covid_19"]}, denied={})
        assert train(recipe, tmp_path, tmp_path / name, "--allow_leak", "true") == 0  # all rows name one image
        model, processor = load(str(tmp_path / name))
        assert model.config.not_assessed["cxr"] == ["covid_19"]
        pixel_values = processor(images=tmp_path / "a.png", return_tensors="pt").pixel_values
        reading = model.read(pixel_values)
        joint = model.joint_logits(reading, reading.embeds)
        return [logits.sigmoid().item() for logits in (reading.logits, joint)]

    assert chances("ward alone", [])[0] == pytest.approx(16 / 20, abs=0.03)
    assert chances("both", ["covid_19"]) == pytest.approx([16 / 100] * 2, abs=0.03)


def test_many_unlabelled_negatives_do_not_validate_what_the_labelled_rows_leave_in_doubt():
    """They lower the AUC from 0.75 to about 0.7, and narrow its interval until it clears 0.5."""
    logits = np.array([*np.linspace(0.69, 0.71, 30), 0, 0, 0, 0, 0.7, 1, *np.linspace(0, 1, 400)])
    labelled = np.array([1] * 30 + [0] * 6 + [np.nan] * 400)
    targets, patients, sources = np.nan_to_num(labelled), np.arange(len(logits)), np.zeros(len(logits), int)
    assert validate(HeldOut(logits, targets, targets, patients, sources))[1]
    assert not validate(HeldOut(logits, labelled, targets, patients, sources))[1]


def test_boxes_give_sides_and_assumptions_stay_out_of_validation():
    names = ["opacity", "nodule", "tuberculosis", "left_lung", "right_lung"]
    config = M3FMConfig(findings={"cxr": names}, implied_by={"opacity": names[1:]})
    box = {"label": "nodule", "x": 0.1, "y": 0.1, "width": 0.2, "height": 0.2}
    row = {"modality": "cxr", "source": 1, "split": "train", "labels": ["nodule"], "absent": [], "boxes": [box]}
    recipe = read_recipe("classifier", ["--sources", "[{}, {assume_absent: [tuberculosis]}]"])
    known = known_findings(row, config, recipe)
    assert known == {"opacity": True, "nodule": True, "tuberculosis": False, "left_lung": False, "right_lung": True}
    assert mirror(known)["left_lung"]
    assert "tuberculosis" not in known_findings(row | {"split": "val"}, config, recipe)
    targets = training_targets(row, config, recipe)
    assert targets["tuberculosis"] == DOUBT
    assert training_targets(row | {"absent": ["tuberculosis"]}, config, recipe)["tuberculosis"] == 0
    assert [lung["nodule"] for lung in lung_targets(targets, config)] == [0, 1]


def test_cross_fitting_holds_out_every_training_patient_once(manifest, tmp_path, monkeypatch):
    trained_on, fit = [], classifier.fit

    def spy(objective, groups, collate, plan, *rest):
        trained_on.append(set(plan["index"]))
        return fit(objective, groups, collate, plan, *rest)

    monkeypatch.setattr(classifier, "fit", spy)
    first = SHORT[0] | {"modalities": {"ct": 0}}
    folded = SHORT[0] | {"cross_fit": "ct", "mirror_weight": 0.1, "probe_epochs": 1, "cached_views": 0}
    assert train(toy.write_recipe(tmp_path, [first, folded, SHORT[1]]), manifest, tmp_path / "out", "--keep-work") == 0
    assert len(list((tmp_path / "out" / ".work").glob("features-*"))) == 3  # frozen blocks, the probe, and layout
    held = load_file(tmp_path / "out" / ".work" / classifier.CROSS_FITTED)["rows"].tolist()
    assert sorted(held) == [row for row in range(0, 160, 2) if row % 80 < 56]
    assert all([row in rows for rows in trained_on].count(True) == 4 and row not in trained_on[0] for row in held)
    record = json.loads((tmp_path / "out" / "training.json").read_text())
    assert record["stages"][-1]["validation"]["ct"]["opacity"]["images"] == 80
    with pytest.raises(ValueError, match="the only one to train on ct"):
        read_recipe(str(toy.write_recipe(tmp_path, [SHORT[0], folded, SHORT[1]])))


@given(st.integers(0, 99), st.integers(0, 9))
def test_a_view_knows_if_it_is_mirrored(image, number):
    square = np.zeros((32, 32), np.float32)
    square[:, :14] = 1
    view = Augmentation.draw(0, image, number)
    result = view.apply(square)
    assert (result[:, 16:].sum() > result[:, :16].sum()) == view.mirrored
    assert np.abs(Augmentation.draw(0, image, number ^ 1).apply(square)[:, ::-1] - result).mean() < 0.05


@given(st.lists(st.integers(1, 4), min_size=1, max_size=20))
def test_a_plan_draws_each_row_as_often_as_asked(repeats):
    plan = trainer.make_plan(np.arange(len(repeats)), np.array(repeats), 0).to_dict()
    assert np.bincount(plan["index"]).tolist() == repeats
    assert len(set(zip(plan["index"], plan["draw"], strict=True))) == sum(repeats)


@given(st.lists(st.lists(st.integers(1, 200), min_size=1, max_size=9), min_size=1, max_size=12))
@torch.no_grad()
def test_grouping_by_length_changes_no_result(toy_drafter, rows):
    model, ids = toy_drafter.model, pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
    embeds = model.m3fm.get_text_features(ids)
    memory, written = model.decoder.memory(embeds, None), ids.to(model.device) != 0
    grouped = next_token_logits(model, ids.to(model.device), memory)
    torch.testing.assert_close(text_features(model, ids), embeds, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        grouped[written], model.decoder(ids.to(model.device), memory)[written], atol=1e-3, rtol=0
    )


def test_a_rare_name_reaches_neither_files_nor_reports(tmp_path):
    manifest = toy.write_data(tmp_path, 80, lambda row: " Zyxwell 90210777." * (row < 4))
    writing = {"stage": "multimedlm", "epochs": 40, "learning_rate": 0.01, "tune_text_encoder": True, "noise": 0}
    stages = [writing, *toy.SCORES]
    recipe = toy.write_recipe(tmp_path, stages, languages=["en"], text={"keep": "all", "min_patients": 5})
    assert train(recipe, manifest, tmp_path / "model") == 0
    saved = b"".join(path.read_bytes() for path in (tmp_path / "model").iterdir())
    assert not [secret for secret in (b"Zyxw", b"90210", bytes(tmp_path)) if secret in saved]
    model, processor = load(str(tmp_path / "model"))
    prompts = processor(
        text=["No abnormal density is seen in either lung. Zyxwell 90210777."] * 300, return_tensors="pt"
    )
    states = torch.zeros(300, len(model.config.finding_names)).long()
    memory = model.memory(model.m3fm.get_text_features(**prompts), torch.arange(300) % 2, states)
    torch.manual_seed(0)
    texts = processor.batch_decode(model.generate(memory=memory, do_sample=True), skip_special_tokens=True)
    assert sum("lung" in text for text in texts) > 200
    assert not [text for text in texts if "Zy" in text or "902" in text]


def test_a_leak_stops_training_unless_it_is_meant(tmp_path, capsys):
    manifest = toy.write_data(tmp_path, 80)
    manifest.write_text(manifest.read_text("utf-8").replace(",79,val,", ",0,val,"), "utf-8")
    recipe = toy.write_recipe(tmp_path, [{"stage": "multimedclip"}, *toy.SCORES])
    assert train(recipe, manifest, tmp_path / "model") == 1
    assert "--allow_leak" in capsys.readouterr().err
    assert train(recipe, manifest, tmp_path / "model", "--allow_leak", "true") == 0


def test_a_row_whose_dicom_is_tagged_lateral_teaches_the_gate(tmp_path):
    header, *lines = toy.write_labels(tmp_path, 40).read_text().splitlines()
    save_dicom(tmp_path / "side.dcm", np.asarray(toy.chest("cxr")).T, ViewPosition="LL")
    lines = [f"{line},{'val' if row > 31 else 'train'},PA" for row, line in enumerate(lines)]
    (tmp_path / "m.csv").write_text("\n".join([f"{header},split,view", *lines, "side.dcm,,0,cxr,train,LL"]))
    recipe = toy.write_recipe(tmp_path, [toy.SCORES[0], toy.SCORES[1] | {"gate_images": 6}], findings={}, denied={})
    assert train(recipe, tmp_path / "m.csv", tmp_path / "model") == 0
    assert not load(str(tmp_path / "model"))[1].image_processor.laterals


def test_a_stage_of_one_step_learns(toy_checkpoint, manifest, tmp_path):
    recipe = toy.write_recipe(tmp_path, [{"stage": "multimedlm", "epochs": 0.1}], init=str(toy_checkpoint))
    assert train(recipe, manifest, tmp_path / "model") == 0
    assert not torch.equal(*(weights(folder)["decoder.norm.weight"] for folder in (toy_checkpoint, tmp_path / "model")))


def test_a_diverged_loss_stops_with_its_cause(manifest, tmp_path, capsys):
    recipe = toy.write_recipe(tmp_path, [{"stage": "multimedclip", "learning_rate": 1e30}, *toy.SCORES])
    assert train(recipe, manifest, tmp_path / "model") == 1
    assert "diverged" in capsys.readouterr().err


def test_a_language_is_added_without_images(toy_checkpoint, toy_drafter, tmp_path, capsys):
    rows = load_sources(read_recipe(str(toy_checkpoint.parent / "recipe.yaml")), toy_checkpoint.parent / "manifest.csv")
    with (tmp_path / "parallel.jsonl").open("w") as file:
        for row in rows:
            texts = {
                "report_en": row["report_en"],
                "report_zh": row["report_zh"],
                "report_xx": row["report_en"].upper(),
                "translated_xx": "machine-translated",
            }
            print(json.dumps({"modality": row["modality"], **texts}), file=file)
    stages = [{"stage": "multimedclip"}, {"stage": "multimedlm", "epochs": 15, "learning_rate": 0.005, "swap": 0.5}]
    recipe = toy.write_recipe(tmp_path, stages, init=str(toy_checkpoint), languages=["en", "zh", "xx"])
    assert train(recipe, tmp_path / "parallel.jsonl", tmp_path / "model") == 0
    capsys.readouterr()
    assert main(["report", str(toy_checkpoint.parent / "2.png"), "--model", str(tmp_path / "model"), "--json"]) == 0
    reports = json.loads(capsys.readouterr().out)["reports"]
    assert ("LEFT" in reports["xx"], "left" in reports["en"], "左" in reports["zh"]) == (True, True, True)
    assert M3FMConfig.from_pretrained(tmp_path / "model").machine_translated == ["xx"]

    # Training on without the language makes the decoder forget it, so it is no longer offered.
    options = ("--init", tmp_path / "model", "--stages.0.epochs", 0.2, "--stages.0.replay", 5)
    assert train("adapt", tmp_path / "parallel.jsonl", tmp_path / "adapted", *options) == 0
    assert M3FMConfig.from_pretrained(tmp_path / "adapted").languages == ["en", "zh"]


def test_a_plain_seq2seq_trainer_trains_and_scores_by_the_images(toy_checkpoint, manifest, tmp_path):
    model, processor = load(str(toy_checkpoint))
    model.m3fm.vision_model.requires_grad_(False)  # the gate and the calibration are fitted to it
    rows = load_sources(read_recipe(str(toy_checkpoint.parent / "recipe.yaml")), manifest).to_list()[:16]

    def collate(batch):
        texts = [row["report_zh"] for row in batch]
        inputs = processor(images=[row["images"][0] for row in batch], text=texts, lang="zh", return_tensors="pt")
        return {**inputs, "labels": inputs.input_ids.masked_fill(inputs.attention_mask == 0, -100)}

    arguments = Seq2SeqTrainingArguments(
        tmp_path, max_steps=1, predict_with_generate=True, remove_unused_columns=False, save_strategy="no"
    )
    plain = Seq2SeqTrainer(model, arguments, collate, rows, compute_metrics=build_compute_metrics(processor))
    assert plain.train().training_loss > 0
    assert plain.evaluate(rows)["eval_zh_finding_accuracy"] > 0.95
    assert plain.evaluate([row | {"images": rows[0]["images"]} for row in rows])["eval_zh_finding_accuracy"] == 0.5


@pytest.mark.parametrize("name", ["adapt", "pairs"])
def test_the_recipes_for_own_data_keep_reports_on_the_right_side(name, toy_checkpoint, tmp_path, capsys):
    manifest = toy.write_data(tmp_path)
    assert (
        train(
            name, manifest, tmp_path / "model", "--init", toy_checkpoint, f"--stages.{int(name == 'pairs')}.replay", 200
        )
        == 0
    )
    capsys.readouterr()
    assert main(["report", str(tmp_path / "2.png"), "--model", str(tmp_path / "model"), "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert ("left" in record["reports"]["en"], "左" in record["reports"]["zh"], record["warnings"]) == (True, True, [])
    assert not torch.equal(*(weights(folder)["decoder.norm.weight"] for folder in (toy_checkpoint, tmp_path / "model")))


def test_composed_reports_are_translated_and_marked(toy_checkpoint, tmp_path):
    english, parallel = str(tmp_path / "english.csv"), str(tmp_path / "parallel.csv")
    assert main(["data", "compose", "--model", str(toy_checkpoint), "--count", "3", "-o", english]) == 0
    assert main(["data", "translate", english, "--model", "google-t5/t5-small", "--to", "de", "-o", parallel]) == 0
    rows = read_manifest(parallel)
    assert set(rows["translated_de"]) == {"machine-translated by t5-small"}
    assert "lunge" in " ".join(rows["report_de"]).lower()
