"""Reporting needs only the required packages. Each other command needs an extra, and says how to install it."""

import json
import shlex
import sys
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement

EXTRAS = {
    "train": "train",
    "calibrate": "train",
    "experiment": "train",
    "data": "train",
    "evaluate": "eval",
    "study": "eval",
    "publish": "eval",
    "export": "onnx",
    "demo": "demo",
    "serve": "serve",
}


def require_extra(command: str) -> None:
    """Before the command starts, since a package that is first imported after hours of training would waste them."""
    if (extra := EXTRAS.get(command)) and (lacking := list(_unmet(extra))):
        need = f"`m3fm {command}` needs the extra `{extra}` ({', '.join(lacking)})"
        raise ValueError(f"{need}. Install it with:\n  {_install_line(extra)}")


def _unmet(extra: str) -> Iterator[str]:
    for wanted in map(Requirement, distribution("m3fm").requires or ()):
        if wanted.marker and wanted.marker.evaluate({"extra": extra}):
            try:
                if not wanted.specifier.contains(version(wanted.name), prereleases=True):
                    yield f"{wanted.name}{wanted.specifier}"
            except PackageNotFoundError:
                yield wanted.name


def _install_line(extra: str) -> str:
    """m3fm is not on PyPI, so the line names the place that it was installed from, as pip recorded it."""
    origin = json.loads(distribution("m3fm").read_text("direct_url.json") or "{}")
    url = origin.get("url", "")
    folder = url2pathname(urlsplit(url).path)
    if url.startswith("file:") and Path(folder).exists():
        target = ["--editable"] * origin.get("dir_info", {}).get("editable", False) + [f"{folder}[{extra}]"]
    elif source := origin.get("vcs_info"):
        target = [f"m3fm[{extra}] @ {source['vcs']}+{url}@{source['commit_id']}"]
    else:
        target = [f"PATH/TO/m3fm[{extra}]"]
    return shlex.join([sys.executable, "-m", "pip", "install", *target])
