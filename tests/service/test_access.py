"""The service is closed unless it is told otherwise."""

import re

import pytest
from starlette.datastructures import Headers
from worklist_kit import png

from m3fm.cli import main
from m3fm.service import addresses
from m3fm.service.access import Access
from m3fm.service.faults import RefusedError

TOKEN = "a-token-of-enough-length"


@pytest.mark.parametrize(
    ("options", "token", "reason"),
    [
        ("--host 0.0.0.0 --allow PACS@127.0.0.1", "", "needs a token"),
        ("--name worklist.example", "", "needs a token"),
        ("--host 0.0.0.0", TOKEN, "--allow AE@IP"),
        ("", "short", "at least 16"),
        ("--send 127.0.0.1:104", "", "is not AE@HOST:PORT"),
        ("--allow PACS@somewhere", "", "is not AE@IP"),
    ],
)
def test_it_does_not_start_open_or_misdirected(options, token, reason, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("M3FM_TOKEN", token)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("m3fm.service.server.listen", lambda *_: pytest.fail("it began to listen"))
    assert main(["serve", str(tmp_path / "store"), *options.split()]) == 1
    assert reason in capsys.readouterr().err and not (tmp_path / "store").exists()


def test_peers_are_read_as_given():
    assert addresses.peer("MY PACS@[::1]:104") == ("MY PACS", "::1", 104)
    assert addresses.caller("CT@1@0:0::1") == ("CT@1", "::1")


@pytest.mark.parametrize(
    ("listens_on", "host", "origin", "is_let_in"),
    [
        ("127.0.0.1", "localhost:8000", "http://localhost:8000", True),
        ("127.0.0.1", "[::1]:8000", None, True),
        ("127.0.0.1", "other.example:8000", "http://other.example:8000", False),
        ("127.0.0.1", "127.0.0.1.other.example", None, False),
        ("127.0.0.1", "127.0.0.1:8000", "http://127.0.0.1:9000", False),
        ("127.0.0.1", "127.0.0.1:8000", "null", False),
        ("127.0.0.1", "[", None, False),
        ("0.0.0.0", "192.0.2.1:8000", "http://192.0.2.1:8000", True),
        ("0.0.0.0", "Worklist.example", "https://worklist.example", True),
        ("0.0.0.0", "127.0.0.1:8000", "https://worklist.example", True),
        ("0.0.0.0", "other.example", None, False),
        ("0.0.0.0", "worklist.example", "https://other.example", False),
    ],
)
def test_host_and_origin(listens_on, host, origin, is_let_in):
    access = Access(listens_on, ["worklist.example"] * (listens_on == "0.0.0.0"), TOKEN)
    headers = Headers({"host": host} | ({"origin": origin} if origin else {}))
    if is_let_in:
        access.check_site(headers)
    else:
        with pytest.raises(RefusedError):
            access.check_site(headers)


def test_every_route_of_the_api_needs_the_token_and_our_own_site(serve):
    service = serve(token=TOKEN)
    client = service.client
    (study,) = client.upload({"a.png": png("normal")}).json()["studies"]
    paths = client.get(f"{service.url}openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    assert len(routes) > 10 and service.url.startswith("http://127.0.0.1:")
    for method, path in routes:
        url = service.url + path[1:].format(study=study, number=0)
        for header, value, status in (("Authorization", f"Bearer {TOKEN}x", 401), ("Origin", "http://a.example", 403)):
            assert client.request(method, url, headers={header: value}).status_code == status
    assert client.get("studies", headers={"Host": "a.example"}).status_code == 403
    assert len(client.drafted(1)) == 1

    for page in ("", "docs"):
        reply = client.get(service.url + page)
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'self'")
        assert reply.headers["Cache-Control"] == "no-store"
        loaded = re.findall(r'(?:src|href)="(?!data:)/?(.*?)"', reply.text)
        assert loaded and all(client.get(service.url + path).status_code == 200 for path in loaded)
