"""The demo, with the default checkpoint. No test depends on which findings it sees."""

import base64
import html
import io
import json
import re
import shutil
import socket
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier
from urllib.parse import urlsplit

import numpy as np
import pytest
from containers import save_dicom
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from m3fm.cli import main
from m3fm.inference.outputs.formats import NOTICE
from m3fm.inference.reporting import example_path
from m3fm.inference.studies.discovery import find_studies
from m3fm.processing.imaging.geometry import to_square
from m3fm.processing.io.images import read_grey
from m3fm.processing.lexicon import FINDINGS

pytest.importorskip("gradio", reason="the extra `demo` is not installed")

import httpx

from m3fm.demo import uploads
from m3fm.demo.drafting import draft_upload
from m3fm.demo.markup import WORDS, gist
from m3fm.demo.page import build_page
from m3fm.demo.pictures import make_picture

LOOPBACK = "127.0.0.1"
LIMIT_MB = 2
MARKUP = "<img src=x onerror=alert(1)>${alert(2)}{{7}}&amp;胸片"


@pytest.fixture(scope="module")
def chest():
    return (255 * to_square(read_grey(example_path()), 256)).astype(np.uint8)


def png(grey):
    Image.fromarray(grey).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def noise():
    return np.random.default_rng(0).integers(0, 256, (256, 256), np.uint8)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """Where the server's temporary files go, and Gradio's."""
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def page(drafter, scratch):
    """A running page. An attempt by this process to reach another host is stopped, and fails the run."""
    reached = []

    def loopback_only(function, host_of):
        def guarded(*args, **kwargs):
            if host_of(*args) != LOOPBACK:
                reached.append(host_of(*args))
                raise OSError("only loopback may be reached")
            return function(*args, **kwargs)

        return guarded

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", loopback_only(socket.getaddrinfo, lambda host, *_: host))
        patch.setattr(socket.socket, "connect", loopback_only(socket.socket.connect, lambda _, address: address[0]))
        patch.setattr(tempfile, "tempdir", str(scratch))
        patch.setenv("GRADIO_TEMP_DIR", str(scratch))
        patch.setenv("NO_PROXY", LOOPBACK)
        page = build_page(drafter, LIMIT_MB)
        page.launch(prevent_thread_lock=True)
        yield page
        page.close(verbose=False)
    assert not reached


def stored(scratch):
    return [path for path in scratch.rglob("*") if path.is_file() or path.name.startswith("m3fm")]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def client(page):
    with httpx.Client(base_url=page.local_url, timeout=120) as client:
        yield client


def upload(client, name, content):
    return client.post("study", files={"files": (name, content)})


def ask(client, token, session="one"):
    """The page's outputs: messages, viewer, scores and the reports."""
    event = {"fn_index": 0, "data": [], "event_data": {"token": token}, "session_hash": session}
    client.post("gradio_api/queue/join", json=event).raise_for_status()
    with client.stream("GET", "gradio_api/queue/data", params={"session_hash": session}) as stream:
        messages = (json.loads(line.removeprefix("data:")) for line in stream.iter_lines() if line)
        return next(message for message in messages if message["msg"] == "process_completed")["output"]["data"]


def test_ten_users_at_once_each_get_their_own_result(client, drafter, chest, scratch, tmp_path):
    paths = [tmp_path / f"patient-{user}.png" for user in range(8)]
    for user, path in enumerate(paths):
        path.write_bytes(png(chest[user:, : 256 - user]))
    paths += paths[:2]  # the same bytes under the same name
    expected = [next(drafter.draft(find_studies([path]), drafter.languages)) for path in paths]
    assert len({json.dumps(record["findings"]) for record in expected}) == 8
    together = Barrier(10)

    def visit(user):
        token = upload(client, paths[user].name, paths[user].read_bytes()).json()["token"]
        together.wait(60)
        return ask(client, token, f"user{user}")

    with ThreadPoolExecutor(10) as pool:
        outputs = list(pool.map(visit, range(10)))
    for path, record, (_, viewer, scores, *reports) in zip(paths, expected, outputs, strict=True):
        shown = re.findall(r'name="finding" value="(\w+)".*?<data value="(.*?)"', scores, re.S)
        assert {name: float(score) for name, score in shown} == pytest.approx(record["findings"], abs=2e-5)
        assert reports == list(record["reports"].values())
        assert set(re.findall(r"patient-\d\.png", viewer + scores)) == {path.name}
        assert str(scratch) not in viewer + scores and drafter.name not in scores
    assert not stored(scratch)


def test_a_waiting_upload_is_served_to_nobody_and_its_token_works_once(client, scratch):
    token = upload(client, "private.png", png(noise())).json()["token"]
    (path,) = scratch.rglob("private.png")
    for route in (f"file={path}", f"file/{path}", "deep_link?session_hash=one"):
        assert client.get(f"gradio_api/{route}").status_code == 404
    assert client.post("gradio_api/upload", files={"files": ("a.png", b"a")}).status_code == 404
    assert uploads.EXPIRED in ask(client, str(path.parent))[0]
    assert "private.png: not a chest radiograph" in ask(client, token)[0]
    assert uploads.EXPIRED in ask(client, token)[0]
    assert not stored(scratch)


def test_the_page_is_private_by_default(page, client):
    assert urlsplit(page.local_url).hostname == LOOPBACK
    assert not (page.share or page.analytics_enabled or page.run_history or page.enable_monitoring)
    assert client.get("").headers["Content-Security-Policy"].startswith("default-src 'self'")


def test_the_limit_counts_all_the_files_of_an_upload(client, scratch):
    half = bytes(LIMIT_MB * 10**6 // 2 + 1)
    assert client.post("study", files=[("files", ("a", half)), ("files", ("b", half))]).status_code == 413
    assert not stored(scratch)


def test_uploads_that_nobody_claims_are_limited_and_deleted(client, scratch, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_WAITING", 1)
    monkeypatch.setattr(uploads, "WAIT_SECONDS", 2)
    assert upload(client, "a", b"a").status_code == 200
    assert upload(client, "b", b"b").status_code == 503
    assert stored(scratch)
    eventually(lambda: not list(scratch.glob("m3fm*")))


@given(st.lists(st.text(max_size=300), max_size=5))
@example(["../up", "..", "", "/top", "a", "a", "6-a", "\0", "胸" * 300])
def test_any_names_give_as_many_files_inside_the_folder(names):
    held = uploads.Uploads()
    with held.claim(held.store((name, io.BytesIO(bytes([i]))) for i, name in enumerate(names))) as folder:
        assert sorted(path.read_bytes()[0] for path in folder.iterdir()) == list(range(len(names)))
    assert not folder.exists()


@pytest.mark.parametrize("threshold", [0.0, 2.0])
def test_a_volume_shows_its_key_slices_or_else_the_middle_one(drafter, chest, tmp_path, monkeypatch, threshold):
    thresholds = drafter.model.config.thresholds
    monkeypatch.setitem(thresholds, "cxr", dict.fromkeys(thresholds["cxr"], threshold))
    first, *rest = (Image.fromarray(chest[i : i + 250]) for i in range(7))
    first.save(tmp_path / "scan.tif", save_all=True, append_images=rest)
    record, pictures = draft_upload(drafter, tmp_path)
    names = [picture.name for picture in pictures]
    if threshold:
        assert not record["key_slices"] and re.fullmatch(r"scan\.tif \(\w+ 4\)", *names)
    else:
        assert names == record["key_slices"] and len(names) >= 3
    assert all(set(picture.heat_maps) == set(record["findings"]) for picture in pictures)


def test_two_patients_never_share_a_report(drafter, chest, tmp_path):
    for patient in "ab":
        save_dicom(tmp_path / f"{patient}.dcm", chest, PatientID=patient)
    with pytest.raises(ValueError, match="one study at a time, and these files make 2"):
        draft_upload(drafter, tmp_path)


def test_files_that_were_not_read_are_named(drafter, chest, tmp_path):
    save_dicom(tmp_path / "chest.dcm", chest)
    (tmp_path / "broken.png").write_bytes(b"x")
    (tmp_path / "notes.txt").write_text("x")
    warnings = draft_upload(drafter, tmp_path)[0]["warnings"]
    assert all(name in " ".join(warnings) for name in ("broken.png", "notes.txt"))
    assert str(tmp_path) not in " ".join(warnings)
    assert all(map(gist, warnings))


@given(*[st.integers(0, 40)] * 4, st.integers(0, 15), st.integers(0, 15))
def test_a_heat_map_lies_over_what_the_model_read(left, top, right, bottom, row, column):
    grey = np.pad(noise()[:60, :80], ((top, bottom), (left, right)))
    heat = np.zeros((16, 16), np.float32)
    heat[row, column] = 0.1
    picture = make_picture("a", grey, {"mass": heat})
    assert np.array(picture.box) / 100 * (grey.shape[::-1] * 2) == pytest.approx([left, top, 80, 60])
    opacity = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture.heat_maps["mass"].split(",")[1]))))[..., 3]
    assert [at * 16 // len(opacity) for at in divmod(opacity.argmax(), len(opacity))] == [row, column]


def test_every_finding_and_text_has_both_languages(drafter):
    config = drafter.model.config
    unassessed = [name for names in config.not_assessed.values() for name in names]
    assert {*FINDINGS, *config.finding_names, *unassessed} <= set(WORDS["findings"])
    for english, chinese in [*WORDS["page"].values(), *WORDS["findings"].values()]:
        assert not re.search("[一-鿿]", english) and re.search("[一-鿿]", chinese)


def test_without_gradio_the_command_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert main(["demo"]) == 1
    assert (
        capsys.readouterr().err
        == "m3fm: error: the demo needs Gradio: in m3fm's source folder, run pip install '.[demo]'\n"
    )


@pytest.fixture
def tab(page):
    """The page in Chromium. A request to another host is blocked and fails the test, as does a script's error."""
    api = pytest.importorskip("playwright.sync_api", reason="the browser test needs playwright")
    chromium = shutil.which("chromium") or pytest.skip("the browser test needs chromium on the PATH")
    faults = []
    offline = [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}", "--no-proxy-server"]
    with api.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=offline) as browser:
        tab = browser.new_page(locale="zh-CN")
        tab.on("request", lambda sent: urlsplit(sent.url).hostname in (LOOPBACK, None) or faults.append(sent.url))
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))  # a policy breach
        tab.on("pageerror", lambda error: faults.append(error))
        tab.goto(page.local_url)
        tab.wait_for_selector("body[data-state=idle]")
        yield tab
    assert not faults


def choose_file(tab, name, content):
    tab.set_input_files("[type=file]", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def drop(tab, path):
    """Drag a file or folder from the desktop."""
    session = tab.context.new_cdp_session(tab)
    drag = {"x": 400, "y": 140, "data": {"items": [], "files": [str(path)], "dragOperationsMask": 1}}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, **drag})


def shown_and_chosen(tab):
    return tab.get_attribute(".heat:visible", "data-finding"), tab.get_attribute("#findings :checked", "value")


def test_a_visit_in_the_browser(tab, page, drafter, chest, scratch, tmp_path):
    sessions, dialogs = set(page.state_holder.session_data), []
    tab.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
    assert "未经核实" in tab.inner_text("#notice")

    choose_file(tab, MARKUP, png(noise()))
    assert "不是可识别的胸部" in tab.wait_for_selector("#refusal").inner_text()
    assert not tab.is_visible("#result")
    tab.click("#languages [value=en]")
    assert tab.inner_text("#notice") == NOTICE
    assert tab.inner_text("#refusal") == f"No draft was written\n{MARKUP}: not a chest radiograph or chest CT"

    choose_file(tab, "large.dcm", bytes(LIMIT_MB * 10**6 + 1))
    assert f"{LIMIT_MB} MB" in tab.wait_for_selector("#too-large").inner_text()

    choose_file(tab, MARKUP, png(chest))
    assert tab.wait_for_selector("figcaption").inner_text() == f"Chest X-ray · {MARKUP}"
    english, chinese = tab.locator(".report textarea").all()
    assert english.bounding_box()["y"] == chinese.bounding_box()["y"]
    assert re.search("[一-鿿]", chinese.input_value())
    unassessed = [WORDS["findings"][name][0] for name in drafter.model.config.not_assessed["cxr"]]
    assert tab.inner_text("#not-assessed") == ", ".join(unassessed)
    tab.click("#findings label:last-child")
    assert set(shown_and_chosen(tab)) == {tab.get_attribute("#findings label:last-child input", "value")}

    edit = f"=1+1 {MARKUP}\nA second line."
    english.fill(edit)
    tab.click("#example")
    assert dialogs == [WORDS["page"]["discard"][0]]
    with tab.expect_download() as download:
        tab.click("#download")
    text = Path(download.value.path()).read_text(encoding="utf-8-sig")
    assert text.startswith(NOTICE) and html.escape(MARKUP) not in text
    assert all(part in text for part in (edit, chinese.input_value(), f": {MARKUP}", "Not assessed", *unassessed))

    for number in range(2):
        save_dicom(tmp_path / "study" / "views" / f"{number}.dcm", chest[number:])
    drop(tab, tmp_path / "study")
    tab.click("#views label:last-child")
    assert tab.inner_text("figcaption:visible").endswith("1.dcm")
    assert set(shown_and_chosen(tab)) == {tab.get_attribute("#findings label:first-child input", "value")}
    assert english.input_value() != edit
    tab.uncheck("#overlay input")
    assert not tab.locator(".heat:visible").count()

    assert len(dialogs) == 1
    assert "1.dcm" not in tab.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert not stored(scratch)
    assert set(page.state_holder.session_data) > sessions
    tab.close()
    eventually(lambda: set(page.state_holder.session_data) == sessions)
