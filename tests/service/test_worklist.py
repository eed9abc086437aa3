"""Uploads, the watched folder, the store, corrections and exports, through the API."""

import csv
import io
import json
import logging
import sqlite3
import zipfile
from threading import Event

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image
from worklist_kit import PATIENT, StandInDrafter, as_bytes, ct_series, eventually, png, radiograph

from m3fm.cli import main
from m3fm.service import corrections, drafting, intake, watcher
from m3fm.service.corrections import Correction, Edit
from m3fm.service.store import Store


def stored_files(service):
    return sorted(path.name for path in service.store.root.glob("*/**/*") if path.is_file())


def test_an_upload_becomes_a_sorted_list(serve):
    client = serve().client
    files = {f"{kind}.png": png(kind) for kind in ("normal", "refused", "abnormal", "urgent")}
    receipt = client.upload(files | {"copy.png": png("urgent"), "notes.txt": b"text"}).json()
    assert (len(receipt["studies"]), receipt["skipped"]) == (4, 1)
    urgent, abnormal, refused, normal = studies = client.drafted(4)
    assert [study["title"] for study in studies] == ["urgent.png", "abnormal.png", "refused.png", "normal.png"]
    assert refused["record"]["error"] == {"en": "not a chest", "zh": "不是胸部影像"}
    assert urgent["record"]["warnings"] == [{"en": "Read urgent.png.", "zh": "已读取 urgent.png。"}]
    assert set(urgent["record"]["findings"]) == {"nodule", "pneumothorax", "effusion", "abnormal"}

    client.edit(abnormal, reviewed=True)
    for query, expected in (
        ("show=reviewed", [abnormal]),
        ("show=failed", [refused]),
        ("search=NORMAL", [abnormal, normal]),
    ):
        assert [entry["id"] for entry in client.get(f"studies?{query}").json()["studies"]] == [
            s["id"] for s in expected
        ]
    assert client.get("studies?search=%25").json()["matching"] == 0
    assert client.get("studies?offset=3&limit=9").json()["studies"][0]["id"] == normal["id"]


def test_patients_who_share_a_study_uid_never_share_a_draft(serve):
    client = serve().client
    client.upload([("IM1", as_bytes(radiograph(PatientID=patient))) for patient in "aab"])
    assert {study["title"]: len(study["record"]["files"]) for study in client.drafted(2)} == {
        "Zhang Wei 张 伟 · a · A1.2.3": 2,
        "Zhang Wei 张 伟 · b · A1.2.3": 1,
    }


def test_edits_stay_with_their_image_when_anonymous_ones_share_a_study_uid(serve):
    client = serve().client
    for count, (name, kind) in enumerate((("m", "normal"), ("a", "urgent"), ("b", "abnormal")), 1):
        client.upload({name: as_bytes(radiograph(kind, PatientID="", PatientName="Anonymous"))})
        client.edit(next(study for study in client.drafted(count) if study["state"] == kind), reports={"en": kind})
    assert all(study["correction"]["reports"] == {"en": study["state"]} for study in client.drafted(3))


def test_an_archive_gives_a_row_for_each_of_its_studies(serve):
    service = serve()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.png", png("normal"))
        archive.writestr("b.png", png("urgent"))
    service.client.upload({"export.zip": buffer.getvalue()})
    studies = service.client.drafted(2)
    assert [study["title"] for study in studies] == ["export.zip/b.png", "export.zip/a.png"]
    for study in studies:
        assert [view["name"] for view in service.client.get(f"studies/{study['id']}/views").json()] == [study["title"]]
        assert stored_files(service) == ["export.zip"]
        service.client.delete(f"studies/{study['id']}").raise_for_status()
    assert not stored_files(service)


def test_a_study_waits_to_settle_and_keeps_its_edits_when_more_images_come(serve):
    client = serve(settle=600).client
    slices = [(f"{number}.dcm", as_bytes(image)) for number, image in enumerate(ct_series())]
    client.upload(slices[:3], complete=False)
    client.upload({"later.png": png("normal")}, complete=False)
    eventually(lambda: client.get("studies").json()["counts"].get("normal"))
    assert client.get("studies").json()["counts"]["waiting"] == 1

    client.upload(slices[3:4])
    first = client.edit(client.drafted(2)[0], reports={"en": "Mine."}, agrees=["zh"], reviewed=True)
    client.upload(slices)
    second = client.drafted(2)[0]
    assert (second["id"], second["drafts"], len(second["record"]["files"])) == (first["id"], 2, 6)
    assert (
        second["correction"] == Correction(reports={"en": "Mine."}, outdated=["en", "zh"], redrafted=True).model_dump()
    )
    late = client.patch(f"studies/{first['id']}", json={"version": first["version"], "reviewed": True})
    assert late.status_code == 409
    assert [view["name"] for view in client.get(f"studies/{first['id']}/views").json()] == [name for name, _ in slices]


def test_an_image_that_comes_during_a_draft_is_in_the_next(serve):
    begun, go_on = Event(), Event()

    class Slow(StandInDrafter):
        def record(self, *arguments):
            begun.set()
            assert go_on.wait(60)
            return super().record(*arguments)

    client = serve(Slow()).client
    client.upload({"a.dcm": as_bytes(radiograph())})
    assert begun.wait(60)
    client.upload({"a.dcm": as_bytes(radiograph(variant=1))})
    go_on.set()
    assert sorted(client.drafted(1)[0]["record"]["files"]) == ["(2)/a.dcm", "a.dcm"]


def test_a_study_that_crashes_the_model_fails_alone_and_no_log_names_a_patient(serve, caplog, monkeypatch):
    monkeypatch.setattr("m3fm.service.background.LONGEST_PAUSE", 0.01)
    caplog.set_level(logging.INFO, "m3fm")
    client = serve().client
    client.upload({"Zhang-1.dcm": as_bytes(radiograph("crash")), "Zhang-2.png": png("normal")})
    failed, normal = client.drafted(2)
    assert failed["error"]["en"] == drafting.GAVE_UP and normal["state"] == "normal"
    client.get("studies?search=Zhang")
    logged = "\n".join(record.getMessage() for record in caplog.records if not record.name.startswith("httpx"))
    assert logged.count("drafting: RuntimeError") == drafting.MAX_ATTEMPTS and normal["id"] in logged
    assert not any(secret in logged for secret in (*PATIENT.replace("=", "^").split("^"), "ID-7781", "1.2.3"))


def test_a_full_disk_refuses_images_and_loses_no_draft(serve, monkeypatch, caplog):
    monkeypatch.setattr(drafting, "STORAGE_PAUSE", 0.01)

    class Wordy(StandInDrafter):
        def record(self, *arguments):
            service.store.rows("PRAGMA max_page_count = 1")  # the database can grow no more
            return super().record(*arguments) | {"reports": {"en": "long " * 9999, "zh": "长"}}

    service = serve(Wordy())
    service.client.upload({"a.png": png("urgent")}).raise_for_status()
    eventually(lambda: caplog.text.count("database or disk is full") > drafting.MAX_ATTEMPTS)
    with monkeypatch.context() as patch:
        patch.setattr(intake, "MIN_FREE_BYTES", 2**62)
        assert service.client.upload({"b.png": png("normal")}).status_code == 507
    service.store.rows("PRAGMA max_page_count = 99999")
    (study,) = service.client.drafted(1)
    assert (study["state"], study["drafts"], stored_files(service)) == ("urgent", 1, ["a.png"])


def test_an_upload_past_a_limit_is_refused_whole(serve, monkeypatch):
    service = serve(max_upload_mb=1, settle=600)
    assert service.client.post("studies", content=png("normal")).status_code == 400
    half = png("normal") + bytes(500_000)
    assert service.client.upload([("a.png", half), ("b.png", half)]).status_code == 413
    monkeypatch.setattr(intake, "MAX_WAITING", 1)
    refused = service.client.upload({"a.png": png("normal"), "b.png": png("urgent")})
    assert refused.status_code == 503 and set(refused.json()["detail"]) == {"en", "zh"}
    monkeypatch.setattr(intake, "MAX_FILES", 1)
    assert service.client.upload([("a", as_bytes(radiograph(variant=v))) for v in range(2)]).status_code == 413
    assert service.client.get("studies").json()["matching"] == 0 and not stored_files(service)


@given(st.text(max_size=300))
@example("../up")
@example("..")
@example("C:\\scans\\.a")
@example("胸" * 300)
@example("\udc80\0")
def test_any_name_stays_in_its_folder_and_in_sight(name):
    for part in intake.safe_name(name).split("/"):
        assert 0 < len(part.encode()) <= intake.NAME_BYTES and part[0] != "." and not {"\\", ":", "\0"} & set(part)


def test_a_watched_folder_is_read_once_and_left_alone(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "QUIET_SECONDS", 0)
    (folder := tmp_path / "in" / "day").mkdir(parents=True)
    whole = as_bytes(radiograph())
    (folder / "a.dcm").write_bytes(whole[:-100])
    (folder / ".partial.png").write_bytes(png("urgent"))
    service = serve(watch=folder.parent)
    service.client.drafted(1)
    (folder / "a.dcm").write_bytes(whole)
    eventually(lambda: service.client.drafted(1)[0]["state"] == "abnormal")
    assert stored_files(service) == ["a.dcm"] and (folder / "a.dcm").read_bytes() == whole

    service.client.delete(f"studies/{service.client.drafted(1)[0]['id']}")
    service.close()
    (folder / "b.png").write_bytes(png("normal"))
    assert serve(watch=folder.parent).client.drafted(1)[0]["title"] == "day/b.png"
    with pytest.raises(ValueError, match="one inside the other"):
        serve(store=folder / "store", watch=folder)


def test_old_images_are_deleted_and_their_drafts_stay(serve):
    service = serve()
    service.client.upload({"a.png": png("urgent")})
    study = service.client.edit(service.client.drafted(1)[0], reports={"zh": "我的。"})
    picture = service.client.get(f"studies/{study['id']}/views") and service.client.get(
        f"studies/{study['id']}/views/0"
    )
    assert Image.open(io.BytesIO(picture.content)).size == (88, 94)
    service.close()

    service = serve(keep_days=0)
    eventually(lambda: not stored_files(service))
    assert service.client.drafted(1) == [study | {"has_files": False}]
    assert service.client.get(f"studies/{study['id']}/views").json() == []
    service.close()
    assert picture.content[-400:] not in b"".join(path.read_bytes() for path in service.store.root.glob("*.sqlite*"))


def test_a_store_opens_only_where_it_is_safe(tmp_path):
    store = Store(tmp_path / "store")
    assert store.root.stat().st_mode & 0o077 == 0
    with pytest.raises(ValueError, match="in use"):
        Store(store.root)
    store.close()
    with pytest.raises(ValueError, match="holds other files"):
        Store(tmp_path)
    sqlite3.connect(store.root / "worklist.sqlite").execute("PRAGMA user_version = 2")
    with pytest.raises(ValueError, match="its format is 2"):
        Store(store.root)


RECORD = {"reports": {"en": "A", "zh": "甲"}, "observations": [{"finding": "nodule"}]}
CHANGES = st.one_of(
    st.builds(lambda lang, text: {"reports": {lang: text}}, st.sampled_from(["en", "zh"]), st.sampled_from("A甲xy")),
    st.builds(lambda name, is_on: {"findings": {name: is_on}}, st.sampled_from(["nodule", "mass"]), st.booleans()),
    st.just({"reviewed": True}),
)


@given(st.lists(CHANGES, max_size=8))
def test_an_unedited_report_never_passes_for_current_beside_a_change(changes):
    old = Correction()
    for change in changes:
        new = corrections.apply(Edit(version=0, **change), old, RECORD, ["nodule", "mass"])
        if new.reports or new.findings:
            assert RECORD["reports"].keys() - new.reports.keys() <= set(new.outdated)
        else:
            assert not new.outdated
        assert not new.reviewed or (new.reports, new.findings) == (old.reports, old.findings)
        old = new


def test_one_reader_does_not_overwrite_another(serve):
    client = serve().client
    client.upload({"a.png": png("urgent")})
    (study,) = client.drafted(1)
    edits = [("one", "en"), ("one", "en"), ("two", "en"), ("one", "fr")]
    replies = [
        client.patch(
            f"studies/{study['id']}", json={"version": study["version"], "editor": who, "reports": {lang: who}}
        )
        for who, lang in edits
    ]
    assert [reply.status_code for reply in replies] == [200, 200, 409, 422]


def test_exports_carry_the_corrections_and_the_manifest_passes_its_check(serve, tmp_path, capsys):
    client = serve().client
    slices = [(f"{number}.dcm", as_bytes(image)) for number, image in enumerate(ct_series())]
    client.upload([("u.dcm", as_bytes(radiograph("urgent"))), ("=n.png", png("normal")), *slices])
    urgent, scan, _ = client.drafted(3)
    text = "A nodule lies in the right lung. There is a right pleural effusion."
    client.edit(urgent, reports={"en": text}, findings={"pneumothorax": False, "effusion": True}, reviewed=True)
    client.edit(scan, reviewed=True, view="4.dcm")

    rows = list(csv.DictReader(io.StringIO(client.get("export/csv?lang=zh").content.decode("utf-8-sig"))))
    assert [rows[0][key] for key in ("report_en", "findings", "outdated", "reviewed")] == [
        text,
        "nodule; effusion",
        "zh",
        "yes",
    ]
    assert (rows[2]["input"], rows[2]["warnings"]) == ("'=n.png", "已读取 =n.png。")
    record = json.loads(client.get("export/jsonl").text.splitlines()[0])
    assert "pneumothorax" in record["reports"]["en"] and record["correction"]["reports"] == {"en": text}
    download = client.get(f"studies/{urgent['id']}/text?lang=zh")
    assert f"[英文报告 · 已修改]\n{text}" in download.text and "[中文报告 · 已过时" in download.text
    assert download.headers["Content-Disposition"].endswith("ID-7781-A1.2.3-unverified-draft.txt")

    zipfile.ZipFile(io.BytesIO(client.get("export/manifest").content)).extractall(tmp_path / "set")
    manifest = (tmp_path / "set" / "manifest.jsonl").read_text("utf-8")
    first, second = map(json.loads, manifest.splitlines())
    assert (first["labels"], first["absent"]) == (["effusion", "nodule", "opacity"], ["pneumothorax"])
    assert first["report_en"] == text and "report_zh" not in first and "report_zh" in second
    assert len(second["image"]) == 1 and "Zhang" not in manifest and "7781" not in manifest
    assert main(["data", "check", str(tmp_path / "set" / "manifest.jsonl")]) == 0, capsys.readouterr().out
