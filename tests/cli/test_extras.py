"""Someone who only reports installs no extra, and any other command says how to install its own."""

import configparser
import json
import re
import shlex
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name

from m3fm.cli import COMMANDS, main
from m3fm.cli.extras import EXTRAS

SETUP = configparser.ConfigParser()
SETUP.read(Path(__file__).parents[2] / "setup.cfg")


def test_reporting_imports_no_package_of_an_extra():
    extra = set(re.findall(r"^[\w-]+", SETUP["options.extras_require"]["all"], re.MULTILINE))
    owners = packages_distributions()
    modules = [name for name in owners if extra & {*map(canonicalize_name, owners[name])}]
    modules.remove("jinja2")  # torch requires it
    assert {"datasets", "fastapi", "sklearn", "torchvision"} <= set(modules)
    code = f"import sys; sys.modules.update(dict.fromkeys({modules})); from m3fm.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", code, "report", "--example", "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["reports"]["zh"]


def test_every_other_command_has_an_extra():
    assert set(COMMANDS) - EXTRAS.keys() == {"report", "classify"}
    assert set(EXTRAS.values()) <= SETUP["options.extras_require"].keys()


@pytest.mark.parametrize("editable", [False, True])
def test_a_command_without_its_extra_prints_the_line_that_installs_it(editable, tmp_path, monkeypatch, capsys):
    (source := tmp_path / "my clone").mkdir()
    (installed := tmp_path / "m3fm-0.dist-info").mkdir()
    wanted = [
        "absent; extra == 'serve'",
        "numpy>=999; extra == 'serve'",
        "torch; extra == 'serve'",
        "no; extra == 'eval'",
    ]
    (installed / "METADATA").write_text("Name: m3fm\n" + "".join(f"Requires-Dist: {line}\n" for line in wanted))
    (installed / "direct_url.json").write_text(json.dumps({"url": source.as_uri(), "dir_info": {"editable": editable}}))
    monkeypatch.syspath_prepend(tmp_path)
    assert main(["serve", str(tmp_path / "store")]) == 1
    reason, line = capsys.readouterr().err.splitlines()
    assert "needs the extra `serve` (absent, numpy>=999)" in reason
    assert shlex.split(line) == [sys.executable, "-m", "pip", "install", *["--editable"] * editable, f"{source}[serve]"]
