"""Publishing and loading, with the real client and a stand-in Hub on loopback."""

import base64
import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import redirect_stdout
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import torch
import toy
from huggingface_hub import HfApi, ModelCard, SpaceCard, constants
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin
from stand_in_hub import TOKEN, only_hub
from starlette.testclient import TestClient
from transformers import AutoModel, AutoProcessor, Trainer, TrainingArguments, pipeline

from m3fm import M3FMConfig, checkpoint, downloads
from m3fm.cli import main
from m3fm.evaluation.rendering.tables import Table, cell
from m3fm.hub_cards.bundle import bundle
from m3fm.hub_cards.card import as_markdown, model_card
from m3fm.hub_cards.evaluations import read_evaluations
from m3fm.hub_cards.handler import EndpointHandler, create_app
from m3fm.hub_cards.staging import without_paths
from m3fm.inference.drafter import Drafter
from m3fm.inference.studies.discovery import find_studies
from m3fm.training.pretrained import load_backbone

NAME = "org/m3fm"
OTHER_VERSION = os.environ.get("M3FM_OTHER_TRANSFORMERS")
LABELS = ["effusion", "肺结节"]
TERMS = "# Terms\n\nFor tests alone."


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A brief real run, with a decoder that is random enough to write something else for each image."""
    folder = tmp_path_factory.mktemp("hub")
    manifest = toy.write_data(folder, 80)
    header, *rows = manifest.read_text("utf-8").splitlines()
    for place in range(80):
        rows[place] += (",M" if place == 79 else ",F") + (",opacity," if place % 8 > 1 else ",,opacity")
    manifest.write_text("\n".join([f"{header},sex,labels,absent", *rows]), "utf-8")
    stages = [
        {"stage": "classifier", "tuned_blocks": 1, "cross_fit": "ct", "folds": 2},
        {"stage": "calibrate", "gate_images": 10, "refuse": False, "only_validated": False},
    ]
    config = toy.CONFIG | {"decoder": toy.TEXT | {"max_position_embeddings": 16}}
    recipe = toy.write_recipe(folder, stages, model={"config": config})
    assert main(["train", str(recipe), "--data", str(manifest), "--output", str(folder / "model")]) == 0
    model, _ = checkpoint.load(str(folder / "model"))
    torch.manual_seed(0)
    for name, weight in model.decoder.named_parameters():
        if weight.ndim == 2:
            weight.data.normal_(0, {"embed_tokens.weight": 0.05, "embedding_bias.weight": 30}.get(name, 0.4))
    model.config.lang_token_ids = {"en": 2, "zh": 3}
    model.config.provenance = {"license_name": "research-only", "terms": TERMS}
    model.save_pretrained(folder / "model")
    toy.chest("ct", left=True).save(folder / "a.png")
    toy.chest("cxr", right=True).save(folder / "b.png")
    return folder / "model"


@pytest.fixture(scope="module")
def images(trained):
    return [str(trained.parent / name) for name in ("a.png", "b.png")]


@pytest.fixture(scope="module")
def evaluation(trained):
    options = [
        "--data",
        str(trained.parent / "manifest.csv"),
        "--split",
        "val",
        "--meteor",
        "none",
        "--resamples",
        "100",
    ]
    with redirect_stdout(io.StringIO()) as output:
        assert main(["evaluate", "--model", str(trained), *options, "--json"]) == 0
    (path := trained.parent / "evaluation.json").write_text(output.getvalue(), "utf-8")
    return path


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with only_hub(monkeypatch, tmp_path) as server:
        yield server


def publish(folder, *options):
    """Without a widget, unless the options name one."""
    return main(["publish", str(folder), NAME, "--widget", *map(str, options)])


def tokens(name, images):
    pixel_values = AutoProcessor.from_pretrained(name)(images=images, return_tensors="pt").pixel_values
    return AutoModel.from_pretrained(name).generate(pixel_values, lang="zh").tolist()


def edited(trained, folder, **changes):
    shutil.copytree(trained, folder)
    config = json.loads((folder / "config.json").read_text("utf-8"))
    (folder / "config.json").write_text(json.dumps(config | changes), "utf-8")
    return folder


def test_one_private_commit_holds_nothing_of_the_patients_or_the_machine(hub, trained, tmp_path, capsys):
    vision = json.loads((trained / "config.json").read_text("utf-8"))["vision_config"]
    folder = edited(trained, tmp_path / "ward-7", vision_config=vision | {"_name_or_path": "/home/ward-7/backbone"})
    for stray in ("optimizer.pt", "training_args.bin", "trainer_state.json", "reports.csv", "notes.py", "README.md"):
        (folder / stray).write_text("ward-7")
    tags = PngImagePlugin.PngInfo()
    tags.add_text("Patient", "ward-7")
    toy.chest("cxr").save(tmp_path / "ward-7.png", pnginfo=tags)

    assert publish(folder, tmp_path / "ward-7.png", "--dry-run", "--keep", tmp_path / "kept") == 0
    assert not hub.requests
    listed = {line.split()[1] for line in capsys.readouterr().out.splitlines()[:-1]}
    assert publish(folder, tmp_path / "ward-7.png") == 0
    repo = hub.repos["model", NAME]
    assert repo.private and len(repo.commits) == 2
    assert repo.files == {name: (tmp_path / "kept" / name).read_bytes() for name in listed}
    assert {"model.safetensors", "tokenizer.json", "pipeline.py", "README.md", "widget-1.png"} <= listed
    assert not [name for name, body in repo.files.items() if b"ward-7" in body or bytes(trained.parent) in body]


def test_a_local_path_in_the_settings_stops_it(hub, trained, tmp_path, capsys):
    assert publish(edited(trained, tmp_path / "copy", data="/srv/scans")) == 1
    assert "config.json: data holds a local path" in capsys.readouterr().err
    assert not hub.requests


def test_a_public_repository_is_written_only_when_asked(hub, trained, images, capsys):
    assert publish(trained, *images, "--public") == 0
    repo = hub.repos["model", NAME]
    assert not repo.private and "widget-2.png" in repo.files
    repo.files["model_int8.safetensors"] = b"the publisher's own"
    assert publish(trained) == 1
    assert "is public" in capsys.readouterr().err and len(repo.commits) == 2
    assert publish(trained, "--public") == 0
    assert "model_int8.safetensors" in repo.files and "widget-2.png" not in repo.files


def test_a_refused_token(hub, trained, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert publish(trained) == 1
    error = capsys.readouterr().err
    assert "refused the token" in error and "hf_expired" not in error and not hub.repos


@pytest.mark.parametrize("route", ["store", "commit"])
def test_an_interrupted_upload_leaves_no_commit_and_can_be_run_again(route, hub, trained, images, capsys):
    hub.drops = route
    assert publish(trained) == 1
    assert "run the command again" in capsys.readouterr().err
    assert not hub.repos["model", NAME].files
    hub.drops = None
    assert publish(trained) == 0
    assert tokens(NAME, images) == tokens(trained, images)


def test_it_works_the_same_without_the_package(hub, trained, images, tmp_path):
    assert publish(trained) == 0
    repo = hub.repos["model", NAME]
    revision = repo.at()[0]
    repo.commits["f" * 40] = dict.fromkeys(repo.files, b"a later commit, which must not be read")
    for image in images:
        shutil.copy(image, tmp_path)
    script = Path(__file__).with_name("without_package.py")
    done = subprocess.run([sys.executable, script, NAME, revision], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    there, ids = json.loads(done.stdout), tokens(trained, images)
    assert ids[0] != ids[1]
    assert there["ids"] == there["offline"] == tokens("org/again", images) == ids
    assert there["dtype"] == "torch.bfloat16"
    code = {name: body for name, body in repo.at(revision)[1].items() if name.endswith(".py") and name != "handler.py"}
    assert code.items() <= hub.repos["model", "org/again"].files.items()

    drafter = Drafter(str(trained))
    records = list(drafter.draft(find_studies(images), ["en", "zh"]))
    for key in ("records", "endpoint"):
        assert [r["reports"] for r in there[key]] == [r["reports"] for r in records]
        assert [r["findings"] for r in there[key]] == [pytest.approx(r["findings"], abs=1e-5) for r in records]
    features = drafter.embed_images(find_studies(images))
    assert np.allclose(np.squeeze(there["features"]), features, atol=1e-4)
    logits = drafter.model.m3fm.similarity_scale().item() * features @ drafter.embed_texts(LABELS).T
    scores = [[{row["label"]: row["score"] for row in rows}[label] for label in LABELS] for rows in there["labels"]]
    assert np.allclose(scores, torch.tensor(logits).softmax(1), atol=1e-4)


def test_with_the_package_nothing_needs_trust(hub, trained, images, monkeypatch, tmp_path):
    assert publish(trained) == 0
    files = hub.repos["model", NAME].files
    files |= {name: b"raise SystemExit('the repository's code ran')" for name in files if name.endswith(".py")}
    reporter = pipeline("report-generation", model=NAME, dtype="bfloat16", device_map="auto")
    assert reporter.model.dtype == torch.bfloat16
    records = reporter([images[0], images[:1] * 2, [Image.open(images[0])] * 2], lang="zh", batch_size=2)
    assert [list(record["reports"]) for record in records] == [["zh"]] * 3
    labelled = pipeline("zero-shot-image-classification", model=NAME)(images, candidate_labels=LABELS, batch_size=2)
    assert [{row["label"] for row in rows} for rows in labelled] == [set(LABELS)] * 2
    assert np.shape(pipeline("image-feature-extraction", model=NAME)(images, pool=True, batch_size=2)) == (2, 1, 16)
    reporter.save_pretrained(tmp_path / "saved")
    assert "custom_pipelines" in (tmp_path / "saved" / "config.json").read_text("utf-8")

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.requests.clear()
    assert tokens(NAME, images) == tokens(trained, images) and not hub.requests


@pytest.mark.skipif(not OTHER_VERSION, reason="M3FM_OTHER_TRANSFORMERS names no folder with another transformers")
def test_each_version_of_transformers_reads_what_the_other_saves(trained, images, tmp_path):
    script = """
import json, sys, m3fm, transformers
from transformers import AutoModel, AutoProcessor
model, processor = AutoModel.from_pretrained(sys.argv[1]), AutoProcessor.from_pretrained(sys.argv[1])
model.save_pretrained("saved")
processor.save_pretrained("saved")
ids = model.generate(**processor(images=sys.argv[2:], return_tensors="pt"), lang="zh")
print(json.dumps([transformers.__version__, ids.tolist()]))
"""
    command, env = [sys.executable, "-c", script, trained, *images], os.environ | {"PYTHONPATH": OTHER_VERSION}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    other, ids = json.loads(done.stdout)
    assert other != version("transformers")
    assert ids == tokens(tmp_path / "saved", images) == tokens(trained, images)


def by_push_to_hub(model, processor, folder):
    model.push_to_hub(NAME)


def by_the_processor_first(model, processor, folder):
    processor.push_to_hub(NAME)
    model.push_to_hub(NAME)


def by_save_pretrained(model, processor, folder):
    model.save_pretrained(folder, push_to_hub=True, repo_id=NAME)


def training(model, processor, folder, **options):
    row = {key: value[0] for key, value in processor(toy.chest("ct"), ["Clear."], return_tensors="pt").items()}
    arguments = TrainingArguments(folder, max_steps=2, push_to_hub=True, hub_model_id=NAME, use_cpu=True, **options)
    trainer = Trainer(model, arguments, train_dataset=[row | {"labels": row["input_ids"]}])
    trainer.train()
    return trainer


def by_trainer(model, processor, folder):
    training(model, processor, folder).push_to_hub()


@pytest.mark.parametrize("push", [by_push_to_hub, by_the_processor_first, by_save_pretrained, by_trainer])
def test_transformers_own_pushes_give_a_whole_repository(push, hub, trained, images, tmp_path):
    model, processor = checkpoint.load(str(trained))
    push(model, processor, tmp_path / "out")
    files = hub.repos["model", NAME].files
    assert {path.name: path.read_bytes() for path in trained.glob("*.py")}.items() <= files.items()
    assert tokens(NAME, images) == model.eval().generate(**processor(images, return_tensors="pt"), lang="zh").tolist()
    assert "For tests alone." in files["NOTICE.md"].decode() and "training.json" not in files
    card = ModelCard(files["README.md"].decode())
    assert "not-for-clinical-use" in card.data.tags
    assert push is by_trainer or "not a medical device" in card.text


@pytest.mark.parametrize("strategy", ["end", "every_save", "checkpoint"])
def test_no_commit_of_a_trainer_holds_a_path_or_the_token(strategy, hub, trained, tmp_path):
    folder = tmp_path / "ward-7"
    checkpoint.write_files(folder, {"runs/May01_ward-7/events.out.tfevents.1.ward-7.0": "ward-7"})
    model, processor = checkpoint.load(str(trained))
    model.config.vision_config.name_or_path = "/home/ward-7/backbone"
    trainer = training(model, processor, folder, hub_strategy=strategy, save_steps=1, hub_token=TOKEN)
    trainer.state.best_model_checkpoint = str(folder / "checkpoint-1")
    trainer.save_state()
    trainer.push_to_hub()

    secrets = b"ward-7", TOKEN.encode()
    assert all(secret in (folder / "training_args.bin").read_bytes() for secret in secrets)
    repo = hub.repos["model", NAME]
    assert (len(repo.commits) > 2) == (strategy != "end")
    assert ("last-checkpoint/optimizer.pt" in repo.files) == (strategy == "checkpoint")
    sent = {file for commit in repo.commits.values() for file in commit.items()}
    assert not {name for name, body in sent for secret in (*secrets, bytes(trained.parent)) if secret in body}


def test_saving_adds_to_a_gitignore_once(trained, tmp_path):
    (tmp_path / ".gitignore").write_text("*.csv")
    model, _ = checkpoint.load(str(trained))
    for _ in range(2):
        model.save_pretrained(tmp_path)
    lines = (tmp_path / ".gitignore").read_text().splitlines()
    assert lines[0] == "*.csv" and lines.count("training_args.bin") == 1


def test_a_processor_that_no_longer_fits_is_not_saved(trained, tmp_path):
    model, _ = checkpoint.load(str(trained))
    model.config.image_size *= 2
    model.save_pretrained(tmp_path)
    assert not (tmp_path / "processor_config.json").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json", "training.json"])
def test_a_truncated_checkpoint_is_a_clear_error(name, hub, trained, tmp_path, capsys):
    folder = edited(trained, tmp_path / "copy")
    os.truncate(folder / name, (folder / name).stat().st_size // 2)
    assert publish(folder) == 1
    error = capsys.readouterr().err.splitlines()[-1]
    assert str(folder) in error and re.search("truncated|not a valid JSON", error) and not hub.requests
    if name == "model.safetensors":
        with pytest.raises(ValueError, match="truncated"):
            AutoModel.from_pretrained(folder)


def test_the_card_is_filled_from_the_run_and_the_evaluation(hub, trained, evaluation, images, tmp_path):
    (tmp_path / "terms.md").write_text("Data from our own archive.", "utf-8-sig")
    options = ["--evaluation", "Toy | chests", evaluation, "--terms", tmp_path / "terms.md"]
    assert publish(trained, images[1], *options, "--keep", tmp_path / "kept") == 0
    card, result = ModelCard.load(NAME), json.loads(evaluation.read_text("utf-8"))
    indexed = {(row.metric_type, row.metric_config): row.metric_value for row in card.data.eval_results}
    assert indexed["finding_accuracy", "zh"] == pytest.approx(result["zh"]["finding_accuracy"], abs=1e-4)
    assert indexed["roc_auc", "ct"] == pytest.approx(result["classification"]["ct"]["mean_auc"], abs=1e-4)
    assert cell(result["classification"]["ct"]["labels"]["opacity"], "auc") in card.text
    assert (card.data.license_name, card.data.language) == ("research-only", ["en", "zh"])

    constant = cell(result["controls"]["constant"]["en"], "bleu4", intervals=False)
    assert f"| BLEU-4 (en) | {cell(result['en'], 'bleu4')} | {constant} † |" in card.text
    assert "sex M" in result["subgroups"] and "sex F" in card.text
    assert all(b"sex M" not in body for body in hub.repos["model", NAME].files.values())
    seen = json.loads((trained / "training.json").read_text("utf-8"))["stages"][1]["validation"]["ct"]["opacity"]
    assert f"| opacity (ct) | {seen['auc']:.2f} [" in card.text
    for words in ("For ct, the training patients", "refuses no image", "已知缺陷", "For tests alone.", "own archive"):
        assert words in card.text

    (widget,) = card.data.widget
    (record,) = pipeline("report-generation", model=NAME)(str(tmp_path / "kept" / widget["src"]))
    assert all(f"[{lang}] {report}" in widget["output"]["text"] for lang, report in record["reports"].items())
    assert publish(tmp_path / "kept", images[1], *options[3:]) == 0
    assert ModelCard.load(NAME).content == card.content


def test_a_card_claims_no_more_than_is_known():
    card = ModelCard(model_card(M3FMConfig(lang_token_ids={}), NAME, None, {}, []))
    assert "writes no reports" in card.text and "stated no terms" in card.text and card.data.license is None
    assert not card.data.eval_results and "AUC" not in card.text and "no record of its training" in card.text


def test_evaluations_are_checked_and_lose_file_names(evaluation, tmp_path):
    result, path = json.loads(evaluation.read_text("utf-8")), tmp_path / "other.json"
    path.write_text(json.dumps(result | {"notes": ["ward 7: a.jsonl: 2 predictions match no study."]}), "utf-16")
    assert read_evaluations([("a", path)])["a"]["notes"] == ["2 predictions match no study."]
    for text, cause in (
        ("English reports", "not the output"),
        ("[]", "not the output"),
        ('{"format_version": 9}', "upgrade"),
    ):
        path.write_text(text)
        with pytest.raises(ValueError, match=rf"other\.json.*{cause}"):
            read_evaluations([("a", path)])


def test_a_named_widget_image_that_is_refused_is_an_error(trained, images, tmp_path, capsys):
    folder = edited(trained, tmp_path / "copy", refusal_distances={"ct": 0.0, "cxr": 0.0})
    assert publish(folder, images[0], "--dry-run") == 1
    assert "a.png: not a chest" in capsys.readouterr().err


def test_the_bundle_gives_a_default_checkpoint_with_its_card(trained, evaluation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bundle(trained, tmp_path / "weights", "backbone", TERMS, read_evaluations([("Toy", evaluation)]))
    monkeypatch.setattr(checkpoint, "BUNDLE", tmp_path / "weights")
    monkeypatch.setenv("M3FM_CACHE", str(tmp_path / "cache"))
    assert publish("default", "--dry-run", "--keep", "kept") == 0
    folder = Path(checkpoint.default_checkpoint())
    card = ModelCard.load(folder / "README.md")
    assert card.data.base_model == "backbone" and card.data.eval_results
    assert ModelCard.load("kept/README.md").data.eval_results == card.data.eval_results
    (record,) = pipeline("report-generation", model=str(folder))(str(folder / card.data.widget[0]["src"]))
    assert card.data.widget[0]["output"]["text"].endswith(record["reports"]["zh"])


def test_the_handler_reads_only_what_it_is_sent(trained, images):
    handler, content = EndpointHandler(str(trained)), Path(images[0]).read_bytes()
    text = base64.encodebytes(content).decode()
    inputs = [text, Image.open(images[0]), base64.b64encode(b"no image").decode(), [content, text]]
    one, decoded, broken, pair = handler({"inputs": inputs, "parameters": {"lang": "en"}})
    assert one["reports"] == decoded["reports"] and list(one["reports"]) == ["en"]
    assert (one["input"], broken["input"], pair["files"][0]) == ("0", "2", "3-0")
    assert "not an image" in broken["error"] and os.sep not in broken["error"]
    for request, cause in (
        ({"inputs": images[0]}, "not base64"),
        ({}, "must hold"),
        ({"inputs": text, "parameters": {"lang": "fr"}}, "unknown language"),
    ):
        with pytest.raises(ValueError, match=cause):
            handler(request)


def test_the_endpoints_server(trained, images, monkeypatch):
    client = TestClient(create_app(EndpointHandler(str(trained))))
    request = {"inputs": base64.b64encode(Path(images[0]).read_bytes()).decode()}
    (record,) = client.post("/", json=request).json()
    assert client.get("/health").status_code == 200 and record["input"] == "0" and record["reports"]["en"]
    for body in (b"{", b"[]", b'{"inputs": "a.png"}', b"[" * 10**5):
        assert client.post("/", content=body).status_code == 400
    monkeypatch.setattr("m3fm.hub_cards.handler.MAX_REQUEST_BYTES", 99)
    assert client.post("/", json=request).status_code == 413


def test_a_silent_hub_costs_one_short_wait(hub, trained, monkeypatch, caplog):
    assert publish(trained) == 0
    checkpoint.load(NAME)
    monkeypatch.setattr(downloads, "WAIT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub.url = f"http://127.0.0.1:{silent.getsockname()[1]}"  # the only address that the client may ask
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + "/{repo_id}/{revision}/{filename}")
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", hub.url)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)
        assert checkpoint.load(NAME)[0].config.languages
        with pytest.raises(ConnectionError, match=r"org/other is not in the cache.*HF_ENDPOINT"):
            checkpoint.load("org/other")
        with pytest.raises(ConnectionError, match="HF_ENDPOINT"):
            load_backbone("org/backbone", M3FMConfig().vision_config)
        assert caplog.text.count("does not answer") == 1 and not constants.HF_HUB_OFFLINE

        monkeypatch.setattr(downloads, "_hub_answers", lambda: True)  # it answered once, and then fell silent
        monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0)
        with pytest.raises(ConnectionError, match="HF_ENDPOINT"), downloads.hub_access("org/other"):
            HfApi(hub.url).model_info("org/other")


def test_the_space_runs_on_what_it_carries(hub, trained, tmp_path):
    assert publish(trained, "--space") == 0
    space = hub.repos["space", NAME]
    assert space.private and len(space.commits) == 2 and ("model", NAME) not in hub.repos
    assert SpaceCard(space.files["README.md"].decode()).data.sdk == "docker" and "Dockerfile" in space.files
    assert f"fastapi=={version('fastapi')}" in space.files["requirements.txt"].decode().split()
    checkpoint.write_files(tmp_path / "space", space.files)
    script = """
import sys, urllib.request
sys.modules.update(pynetdicom=None, fastapi_offline=None)  # which a Space does not install
import app
with app.demo.start() as running:
    assert b"M3FM" in urllib.request.urlopen(running.url).read()
    assert b"notice" in urllib.request.urlopen(running.url + "settings").read()
print(*(module.__file__ for name, module in sys.modules.items() if name.partition(".")[0] == "m3fm"), sep="\\n")
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path / "space", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    modules = [Path(line) for line in done.stdout.splitlines() if line.endswith(".py")]
    assert modules and all(module.is_relative_to(tmp_path.resolve() / "space") for module in modules)


@given(st.lists(st.text(st.sampled_from("ab_肺 \n|\\[]()<>`*#")), min_size=1, max_size=4))
def test_any_text_stays_in_its_cell(texts):
    header, _, row = as_markdown(Table("", ["x"] * len(texts), [texts])).split("\n")
    bare = re.sub(r"\\.", ".", row)
    assert bare.count("|") == header.count("|") and not re.search(r"[<`*]|\]\(", bare)
    assert re.sub(r"\\(.)", r"\1", row) == f"| {' | '.join(' '.join(text.split()) for text in texts)} |"


@given(
    st.recursive(
        st.sampled_from([1, None, "facebook/dinov2-small", "a / b"]),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("ab"), inner),
    ),
    st.sampled_from(["/home/me", "~/runs", "../runs", "C:\\runs", "\\\\server\\runs"]),
)
def test_only_paths_are_dropped_or_refused(settings, path):
    assert without_paths({"a": [{"b": settings, "_name_or_path": path}]}, "") == {"a": [{"b": settings}]}
    with pytest.raises(ValueError, match="local path"):
        without_paths([settings, {"a": [path]}], "")
