"""The examples and links on every page. No test depends on what the default weights write."""

import doctest
import importlib
import json
import re
import shlex
import shutil
from glob import glob
from itertools import takewhile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from containers import save_dicom
from PIL import Image
from stand_in_hub import Repo, only_hub

from m3fm.cli import build_parser, main
from m3fm.inference.reporting import example_path
from m3fm.processing.imaging.geometry import to_square
from m3fm.processing.io.images import read_grey
from m3fm.training.recipe import read_recipe

ROOT = Path(__file__).parents[1]
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
PLACEHOLDERS = {"RECIPE": "default", "SET": "nih"}  # the others are valid as they stand


def text(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, *languages):
    return [code for language, code in BLOCK.findall(text(page)) if language in languages]


def shell_commands(page):
    """The words of each command, less redirections and a synopsis's `[--options]`."""
    script = "".join(blocks(page, "", "bash", "sh")).replace("\\\n", " ")
    for line in re.sub(r" \[[^]]*\](\.\.\.)?", "", script).splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        while words := list(takewhile(lambda word: word not in ("&&", "|", ";"), lexer)):
            yield list(takewhile(lambda word: word not in (">", ">>"), words))


def m3fm_commands(page):
    """The arguments of each `m3fm`, and of each `-m m3fm.cli` under a launcher."""
    for words in shell_commands(page):
        while words and re.match(r"\w+=|do$", words[0]):
            words = words[1:]
        if words and Path(words[0]).name == "m3fm":
            yield words[1:]
        elif "m3fm.cli" in words:
            yield words[words.index("m3fm.cli") + 1 :]


def run(words):
    expanded = [name for word in words for name in (sorted(glob(word)) if "*" in word else [word])]  # noqa: PTH207
    assert main([str(Path(word).expanduser()) for word in expanded]) == 0, words


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def chest():
    return (255 * to_square(read_grey(example_path()), 256)).astype(np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, drafter, chest, folder, monkeypatch):
    """A page's blocks run in order, beside `chest.dcm` and `chest.png`, with the default checkpoint as `org/m3fm`."""
    code = "\n".join(blocks(page, "python"))
    save_dicom(folder / "chest.dcm", chest)
    Image.fromarray(chest).save("chest.png")
    if "m3fm.demo" in code:
        monkeypatch.setattr("m3fm.service.web.Running.wait", lambda running: running.close())  # in place of Ctrl+C
    with only_hub(monkeypatch, folder) as hub:
        hub.repos["model", "org/m3fm"] = repo = Repo(private=True)
        repo.files.update({path.name: path.read_bytes() for path in Path(drafter.name).iterdir()})
        exec(compile(code, page, "exec"), {})


@pytest.mark.parametrize(
    "name",
    [
        "modeling_m3fm",
        "configuration_m3fm",
        "processing.lexicon",
        "processing.catalogue",
        "processing.script",
        "evaluation.metrics.evaluate_metrics",
    ],
)
def test_docstring_examples_run(name, chest, folder):
    save_dicom(folder / "chest.dcm", chest)
    failed, attempted = doctest.testmod(importlib.import_module(f"m3fm.{name}"))
    assert attempted and not failed


@pytest.mark.parametrize(
    "words", [pytest.param(words, id=f"{page}: {' '.join(words)}") for page in PAGES for words in m3fm_commands(page)]
)
def test_commands_parse(words, monkeypatch):
    monkeypatch.chdir(ROOT)
    args, overrides = build_parser().parse_known_args([PLACEHOLDERS.get(word, word) for word in words])
    assert not overrides or getattr(args, "takes_overrides", False)
    if words[0] == "train":
        read_recipe(args.recipe, overrides)


def test_the_commands_on_reporting(chest, folder):
    for name, study in (("chest.dcm", "1.2.3"), ("export/a.dcm", "1.2.4"), ("export/b.dcm", "1.2.5")):
        save_dicom(folder / name, chest, StudyInstanceUID=study)
    for words in m3fm_commands("docs/reporting.md"):
        run(words)
    assert Path("drafts.csv").read_text("utf-8").count("unverified_draft") == len(list(folder.glob("reports/*"))) == 2


def test_the_commands_on_data(folder, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(folder))
    (images := folder / "data" / "shenzhen").mkdir(parents=True)
    for number in range(8):
        noise = np.random.default_rng(number).integers(0, 256, (64, 64), np.uint8)
        Image.fromarray(noise).save(images / f"CHNCXR_{number:04}_{number % 2}.png")
    for words in m3fm_commands("docs/data.md"):
        if "SET" not in words:
            run(words)
    assert re.search(r"^8 rows .*: no faults$", capsys.readouterr().out, re.MULTILINE)

    (manifest,) = blocks("docs/data.md", "csv")
    Path("manifest.csv").write_text(manifest, "utf-8")
    for name, image in zip(re.findall(r"scans/[\w.]+", manifest), images.iterdir(), strict=False):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(image, name)
    run(["data", "check", "manifest.csv"])


def test_the_commands_on_evaluation(drafter, chest, folder, monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")  # without Java, METEOR is listed as not run
    reports = [{"en": "The lungs are clear.", "zh": "双肺野清晰。"}, {"en": "A nodule.", "zh": "肺内见结节。"}]
    rows = ["image,patient,split,report_en,report_zh"]
    for number in range(8):
        Image.fromarray(chest[number:]).save(f"{number}.png")
        rows.append(
            f"{number}.png,{number},{'test' if number < 6 else 'train'},{','.join(reports[number % 2].values())}"
        )
    Path("manifest.csv").write_text("\n".join(rows), "utf-8")
    for shift, name in enumerate(("references", "seed0", "seed1", "seed2", "other", "ours", "theirs")):
        records = ({"input": f"{number}.png", "reports": reports[(number + shift) % 2]} for number in range(6))
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))

    for words in m3fm_commands("docs/evaluation.md"):
        if words[:2] == ["study", "score"]:
            mark_sheets(folder / "study" / "for_readers", folder / "returned")
        run([drafter.name if word == "NAME" else word for word in words])
    assert "Verdict" in Path("run.html").read_text("utf-8")
    assert "6 studies of 6 patients, 3 readers" in capsys.readouterr().out


def mark_sheets(handed_out, returned):
    returned.mkdir()
    for path in handed_out.glob("*.xlsx"):
        book = openpyxl.load_workbook(path)
        for row in book.active.iter_rows(min_row=3):
            row[3].value = "yes"
        book.save(returned / path.name)


@pytest.mark.parametrize("page", PAGES)
def test_links_and_scripts_exist(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", text(page)))
    for link in re.findall(r"\]\((?!\w+:)([^) ]+)", prose):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    for script in re.findall(r"\bpython3? (\w+/[\w/]+\.py)", text(page)):
        assert (ROOT / script).is_file()
