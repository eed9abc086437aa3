"""As much of the Hugging Face Hub as its client needs to publish and load, on loopback."""

import base64
import hashlib
import json
import os
import re
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import huggingface_hub
import pytest
import yaml
from huggingface_hub import constants

TOKEN = "hf_stand_in"
REPO = r"(?P<name>[^/]+/[^/]+)"
API = rf"/api/(?P<kind>model|space)s/{REPO}"
ROUTES = {
    ("POST", "/api/repos/create"): "create",
    ("POST", "/api/validate-yaml"): "validate",
    ("POST", rf"{API}/preupload/main"): "preupload",
    ("POST", rf"{API}/commit/main"): "commit",
    ("POST", r"/.+\.git/info/lfs/objects/batch"): "batch",
    ("PUT", "/lfs/(?P<oid>.+)"): "store",
    ("GET", rf"{API}(/revision/(?P<revision>[^/]+))?"): "info",
    ("GET", rf"{API}/tree/(?P<revision>[^/]+)(/(?P<folder>.+))?"): "tree",
    ("GET", rf"/{REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)"): "resolve",
}


def sha(content):
    return hashlib.sha1(content).hexdigest()


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=lambda: {sha(b"new"): {}})

    def at(self, revision=None):
        """The commit's id and its files."""
        commit = revision if revision in self.commits else list(self.commits)[-1]
        return commit, self.commits[commit]

    @property
    def files(self):
        return self.at()[1]


class Hub(ThreadingHTTPServer):
    """The route named in `drops` loses its connection halfway through the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.requests, self.drops = {}, {}, [], None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


@contextmanager
def only_hub(monkeypatch, tmp_path):
    """Serve a Hub. The client, here and in child processes, knows no other Hub, cache or token."""
    server = Hub()
    settings = {"HF_ENDPOINT": server.url, "HF_HOME": tmp_path / "home", "HF_TOKEN": TOKEN, "NO_PROXY": "127.0.0.1"}
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGINGFACE_", "TRANSFORMERS_"))]:
        monkeypatch.delenv(name)
    for name, value in (settings | {"HF_HUB_DISABLE_XET": 1, "HF_HUB_DISABLE_TELEMETRY": 1}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    for switch in ("HF_HUB_DISABLE_XET", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setattr(constants, switch, True)
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", server.url)
    monkeypatch.setattr("transformers.utils.hub._hf_api", None)
    quick = SimpleNamespace(**vars(time) | {"sleep": lambda seconds: None})  # no pause between retries
    monkeypatch.setattr("huggingface_hub.utils._http.time", quick)

    def stay_on_loopback(request):
        if not str(request.url).startswith(server.url):
            pytest.fail(f"the client was about to ask {request.url}")

    huggingface_hub.close_session()
    factory = huggingface_hub.utils._http._GLOBAL_CLIENT_FACTORY

    def confined():
        client = factory()
        client.event_hooks["request"].insert(0, stay_on_loopback)
        return client

    huggingface_hub.set_client_factory(confined)
    yield server
    huggingface_hub.set_client_factory(factory)
    server.shutdown()
    server.server_close()


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append((self.command, path))
        method, size = self.command.replace("HEAD", "GET"), int(self.headers.get("Content-Length", 0))
        matches = ((re.fullmatch(pattern, path), route) for (verb, pattern), route in ROUTES.items() if verb == method)
        found, route = next(((found, route) for found, route in matches if found), (None, None))
        if route and route == hub.drops:
            self.rfile.read(size // 2)
            return None
        self.body = self.rfile.read(size)
        if not found:
            return self.answer({}, 404)
        if route != "store" and self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.answer({"error": "Invalid credentials in Authorization header"}, 401)
        parts = found.groupdict()
        if "name" in parts:
            self.name = parts.pop("name")
            self.repo = hub.repos.get((parts.pop("kind", "model"), self.name))
            if not self.repo:
                return self.answer({}, 404, {"X-Error-Code": "RepoNotFound"})
        return getattr(self, route)(**parts)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def answer(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass

    def create(self):
        asked = json.loads(self.body)
        key = kind, name = asked.get("type", "model"), f"{asked['organization']}/{asked['name']}"
        status = 409 if key in self.server.repos else 200
        self.server.repos.setdefault(key, Repo(asked.get("visibility") == "private" or bool(asked.get("private"))))
        self.answer({"url": f"{self.server.url}/{'spaces/' * (kind == 'space')}{name}"}, status)

    def validate(self):
        metadata = yaml.safe_load(json.loads(self.body)["content"].split("---\n")[1])
        self.answer({}, 200 if isinstance(metadata, dict) else 400)

    def preupload(self):
        """As on the Hub, the root `.gitignore` applies: the one being uploaded, or else the repository's."""
        asked = json.loads(self.body)
        rules = asked.get("gitIgnore", self.repo.files.get(".gitignore", b"").decode()).splitlines()
        files = [
            {
                "path": path,
                "uploadMode": "lfs" if path.endswith((".safetensors", ".png")) else "regular",
                "shouldIgnore": any(PurePosixPath("/", path).match(rule) for rule in rules if rule),
            }
            for path in (file["path"] for file in asked["files"])
        ]
        self.answer({"files": files})

    def batch(self):
        objects = json.loads(self.body)["objects"]
        for blob in objects:
            if blob["oid"] not in self.server.blobs:
                blob["actions"] = {"upload": {"href": f"{self.server.url}/lfs/{blob['oid']}"}}
        self.answer({"transfer": "basic", "objects": objects})

    def store(self, oid):
        self.server.blobs[hashlib.sha256(self.body).hexdigest()] = self.body
        self.answer({}, 200 if oid in self.server.blobs else 400)

    def commit(self):
        files = dict(self.repo.files)
        for line in map(json.loads, self.body.splitlines()[1:]):
            key, value = line["key"], line["value"]
            if key == "deletedFile":
                del files[value["path"]]
            else:
                is_blob = key == "lfsFile"
                files[value["path"]] = (
                    self.server.blobs[value["oid"]] if is_blob else base64.b64decode(value["content"])
                )
        commit = sha(self.repo.at()[0].encode() + self.body)
        self.repo.commits[commit] = files
        self.answer({"commitOid": commit, "commitUrl": f"{self.server.url}/{self.name}/commit/{commit}"})

    def info(self, revision):
        commit, files = self.repo.at(revision)
        siblings = [{"rfilename": path} for path in files]
        self.answer({"id": self.name, "sha": commit, "private": self.repo.private, "siblings": siblings})

    def tree(self, revision, folder):
        if folder:
            return self.answer({}, 404, {"X-Error-Code": "EntryNotFound"})
        files = self.repo.at(revision)[1].items()
        return self.answer([{"type": "file", "path": p, "size": len(body), "oid": sha(body)} for p, body in files])

    def resolve(self, revision, path):
        commit, files = self.repo.at(revision)
        if path not in files:
            return self.answer({}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        return self.answer(files[path], 200, {"X-Repo-Commit": commit, "ETag": f'"{sha(files[path])}"'})
