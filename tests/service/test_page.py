"""The page's main jobs, in Chromium."""

import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from worklist_kit import BOX, HEART, LOOPBACK, StandInDrafter, as_bytes, ct_series, eventually, png, radiograph

from m3fm.demo.page import build_page
from m3fm.service.words import WORDS

MARKUP = "<img src=x onerror=alert(1)>{}&amp;"
PAGE = Path(__file__).parents[2] / "service" / "page"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed: apt-get install chromium")
    offline = [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}", "--no-proxy-server"]
    expect.set_options(timeout=30_000)
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=offline) as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a tab. A script's error, a breach of the content policy or a request to another host fails the test."""
    faults, tabs = [], []

    def open_tab(url, **options):
        tabs.append(tab := browser.new_page(**{"viewport": {"width": 1280, "height": 800}, "locale": "en"} | options))
        tab.on("request", lambda sent: urlsplit(sent.url).hostname in (LOOPBACK, None) or faults.append(sent.url))
        tab.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: faults.append(dialog) if dialog.type == "alert" else dialog.accept())
        tab.goto(url)
        return tab

    yield open_tab
    for tab in tabs:
        tab.close()
    assert not faults


def drop(tab, path):
    """Drag a file or folder from the desktop."""
    session = tab.context.new_cdp_session(tab)
    drag = {"x": 400, "y": 300, "data": {"items": [], "files": [str(path)], "dragOperationsMask": 1}}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, **drag})


def place(tab, selector):
    """An element's x, y, width and height, as shares of the picture."""
    whole, part = tab.locator("#scan img").bounding_box(), tab.locator(selector).bounding_box()
    corner = [(part[key] - whole[key]) / whole[side] for key, side in (("x", "width"), ("y", "height"))]
    return [*corner, part["width"] / whole["width"], part["height"] / whole["height"]]


def downloaded(tab, selector):
    with tab.expect_download() as download:
        tab.click(selector)
    return download.value.suggested_filename, Path(download.value.path()).read_text("utf-8-sig")


def test_a_dropped_folder_is_listed_viewed_and_exported_in_the_demo(visit, tmp_path):
    files = {f"{kind}.png": png(kind) for kind in ("normal", "urgent", "refused")} | {"notes.txt": b"text"}
    files |= {f"scan/{number}.dcm": as_bytes(image) for number, image in enumerate(ct_series())}
    (tmp_path / "in" / "scan").mkdir(parents=True)
    for name, content in files.items():
        (tmp_path / "in" / name).write_bytes(content)
    with build_page(StandInDrafter()).start(server_port=0) as demo:
        tab = visit(demo.url)
        expect(tab.locator("#limits")).to_contain_text("Files are deleted once read")
        drop(tab, tmp_path / "in")
        expect(tab.locator("#list .badge")).to_have_text(["Urgent", "Abnormal", "No draft", "Normal"])
        expect(tab.locator("#message")).to_contain_text("passed over")

        tab.click("#list li:first-child a")
        expect(tab.locator(".box")).to_have_text(["pneumothorax", "nodule"])
        tab.click("#report-zh .sentence >> text=结节")
        expect(tab.locator(".box")).to_have_text(["nodule"])
        expect(tab.locator("#report-en [aria-pressed=true]")).to_have_text("A nodule lies in the right lung.")
        unzoomed = tab.locator("#scan img").bounding_box()["width"]
        tab.click("#zoom-in")
        assert tab.locator("#scan img").bounding_box()["width"] == pytest.approx(1.5 * unzoomed)
        assert place(tab, ".box") == pytest.approx(BOX, abs=0.003)
        assert "COVID" not in tab.inner_text("#scores") and "COVID-19" in tab.inner_text("#not-assessed")

        tab.click("#next")
        expect(tab.locator("figcaption")).to_have_text("3 / 6 · in/scan/2.dcm")
        expect(tab.locator(".box")).to_have_count(1)
        tab.hover("#screen")
        for _ in range(3):
            tab.mouse.wheel(0, -100)
            tab.wait_for_timeout(50)
        expect(tab.locator("figcaption")).to_have_text("1 / 6 · in/scan/0.dcm")
        expect(tab.locator(".box")).to_have_count(0)
        tab.click("#observation-0")
        expect(tab.locator("figcaption")).to_have_text("3 / 6 · in/scan/2.dcm")

        tab.select_option("#show", "normal")
        expect(tab.locator("#list a")).to_have_count(1)
        tab.click("#list a")
        expect(tab.locator("figcaption")).to_have_text("in/normal.png")
        assert not tab.locator("#marks *, #draft [aria-pressed=true], .stated").count()
        tab.click("#widths")
        expect(tab.locator(".width")).to_have_text(["Heart", "Chest"])
        assert place(tab, ".heart")[::2] == pytest.approx(HEART[::2], abs=0.003)

        assert downloaded(tab, "#download")[0] == "in-normal.png-unverified-draft.txt"
        assert downloaded(tab, "#export [value=csv]")[1].count("\n") == 5
        assert not tab.is_visible("#export [value=manifest]")


def test_edits_outlast_a_reload_a_failed_upload_the_next_study_and_the_server(visit, serve):
    service = serve(max_upload_mb=1)
    service.client.upload({"a.dcm": as_bytes(radiograph("urgent", PatientName=MARKUP)), "b.png": png("normal")})
    study, _ = service.client.drafted(2)
    tab = visit(service.url)
    expect(tab.locator("h2")).to_contain_text(MARKUP.replace("=", " "))
    tab.click("#edit-en")
    tab.fill("textarea", MARKUP)
    expect(tab.locator("#report-zh")).to_contain_text("Out of date")
    tab.reload()
    tab.set_input_files("#files", {"name": "large.dcm", "mimeType": "", "buffer": bytes(10**6)})
    expect(tab.locator("#message")).to_contain_text("Too large")
    tab.click("#next")
    expect(tab.locator("h2")).to_contain_text("b.png")
    tab.click("#previous")
    expect(tab.locator("#report-en .text")).to_have_text(MARKUP)
    expect(tab.locator("#report-en .badge")).to_have_text("Edited")
    assert f"[English report · Edited]\n{MARKUP}\n\n[Chinese report · Out of date" in downloaded(tab, "#download")[1]

    service.close()
    tab.click("#edit-zh")
    tab.fill("textarea", "右肺见结节。")
    tab.uncheck("#finding-pneumothorax")
    expect(tab.locator("#gone")).to_be_visible()
    client = serve(port=urlsplit(service.url).port).client
    tab.click("#agrees-zh")
    expect(tab.locator("#gone")).to_be_hidden()
    tab.click("#review")
    saved = eventually(lambda: (now := client.get(f"studies/{study['id']}").json())["reviewed"] and now["correction"])
    assert (saved["reports"], saved["findings"]) == ({"en": MARKUP, "zh": "右肺见结节。"}, {"pneumothorax": False})
    assert not saved["outdated"]

    client.edit(study, reports={"zh": "他人的修改。"})
    with tab.expect_event("dialog") as asked:
        tab.fill("textarea", "我的修改。")
    assert "Someone else changed" in asked.value.message
    eventually(lambda: client.get(f"studies/{study['id']}").json()["correction"]["reports"]["zh"] == "我的修改。")


def test_a_phone_in_chinese_with_a_token(visit, serve):
    service = serve(token="a-token-of-enough-length")
    service.client.upload({"甲": png("urgent"), "乙": png("refused")})
    service.client.drafted(2)
    tab = visit(service.url, locale="zh-CN", viewport={"width": 375, "height": 667}, is_mobile=True, has_touch=True)
    for token in ("wrong", "a-token-of-enough-length"):
        tab.fill("#sign-in input", token)
        tab.tap("#sign-in button")
        expect(tab.locator("#sign-in .alarm")).to_be_visible(visible=token == "wrong")

    def english_words():
        assert (
            tab.evaluate(
                "Math.max(...[...document.querySelectorAll('body, main *')].map(e => e.getBoundingClientRect().right))"
            )
            <= 375
        )
        text = tab.inner_text("body").replace(service.client.drafted(2)[0]["record"]["reports"]["en"], "")
        return set(re.findall(r"[A-Za-z]{3,}", text)) - {"English", "DICOM", "CSV", "JSON", "Lines"}

    assert not english_words()
    tab.tap("#list li:first-child a")
    expect(tab.locator(".box")).to_have_text(["气胸", "结节"])
    expect(tab.locator("#warnings")).to_have_text("已读取 甲。")
    assert not english_words() and not tab.is_visible("#list")
    tab.tap("#next")
    expect(tab.locator("#refusal")).to_have_text("不是胸部影像")
    tab.tap("#delete")
    expect(tab.locator("#list a:visible")).to_have_count(1)


def test_every_text_is_in_both_languages():
    for key, english in WORDS["en"].items():
        chinese = WORDS["zh"][key]
        assert (
            not re.search("[一-鿿]", english)
            and re.search("[、一-鿿]", chinese)
            and english.count("{}") == chinese.count("{}")
        )
    source = "".join(path.read_text("utf-8") for path in [*PAGE.glob("*.js"), PAGE / "index.html"])
    assert (
        set(re.findall(r'(?:\bsay\(|\bheading\(|\bbutton\(|data-text=|data-label=)"(\w+)"', source))
        <= WORDS["en"].keys()
    )
