"""The demo keeps nothing on disk, and keeps its visitors apart. Its page is tested with the service's."""

import json
import socket
import tempfile

import pytest
from worklist_kit import LOOPBACK, Client, StandInDrafter, as_bytes, eventually, png, radiograph

from m3fm.demo import page
from m3fm.inference.reporting import example_path
from m3fm.inference.studies.discovery import find_studies


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Where the server's temporary files go. An attempt by this process to reach another host fails the test."""
    reached, connect = [], socket.socket.connect

    def loopback_only(own, address):
        if address[0] != LOOPBACK:
            reached.append(address)
            raise OSError("only loopback may be reached")
        return connect(own, address)

    monkeypatch.setattr(socket.socket, "connect", loopback_only)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield tmp_path
    assert not reached and not list(tmp_path.glob("m3fm*"))


def test_the_example_gives_the_draft_of_the_command(drafter, scratch):
    (expected,) = drafter.draft(find_studies([example_path()]), drafter.languages)
    with page.build_page(drafter).start() as demo, Client(demo.url, "a" * 20) as client:
        client.post("example").raise_for_status()
        (study,) = client.drafted(1)
        record, views = study["record"], client.get(f"studies/{study['id']}/views").json()
    assert record["reports"] == expected["reports"] and study["state"] == expected["priority"]
    assessed = {name: score for name, score in expected["findings"].items() if name not in expected["not_assessed"]}
    assert record["findings"] == pytest.approx(assessed, abs=1e-4)
    assert {observation["view"] for observation in record["observations"]} <= {views[0]["name"]} == {"RG1_J2KI.dcm"}
    assert str(scratch) not in json.dumps(study) and drafter.name not in json.dumps(study)


def test_visitors_see_only_their_own_studies_and_nothing_stays_on_disk(scratch):
    image = as_bytes(radiograph())
    with page.build_page(StandInDrafter()).start(server_port=0) as demo:
        one, other, nobody = Client(demo.url, "a" * 20), Client(demo.url, "b" * 20), Client(demo.url)
        one.upload({"mine.dcm": image})
        other.upload({"theirs.dcm": image})
        (mine,), (theirs,) = one.drafted(1), other.drafted(1)
        assert (mine["title"], theirs["title"]) == ("mine.dcm", "theirs.dcm")
        assert not [path for path in scratch.rglob("*") if path.is_file()]
        for route in ("", "/views", "/views/0", "/text"):
            statuses = [client.get(f"studies/{mine['id']}{route}").status_code for client in (one, other, nobody)]
            assert statuses == [200, 404, 401]
        assert other.delete(f"studies/{mine['id']}").status_code == 404
        assert other.patch(f"studies/{mine['id']}", json={"version": 1}).status_code == 404
        exported = other.get("export/csv").text + other.get("export/jsonl").text
        assert "theirs.dcm" in exported and "mine.dcm" not in exported and "Zhang" not in exported


def test_a_visitor_who_has_gone_is_forgotten(monkeypatch):
    monkeypatch.setattr(page, "VISIT_SECONDS", 0.01)
    with page.build_page(StandInDrafter()).start(server_port=0) as demo, Client(demo.url, "a" * 20) as client:
        assert client.upload({"a.png": png("normal")}).json()["studies"]
        eventually(lambda: not client.get("studies").json()["matching"])
