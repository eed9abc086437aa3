"""The code that a saved folder holds, so that it loads and reports without this package."""

import re
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from pprint import pformat

IN_PACKAGE = (
    __name__ == "m3fm.serialization.export"
)  # and not a checkpoint's copy, which transformers runs under another name
REPORT_TASK = "report-generation"
ENTRY_POINTS = ("m3fm.modeling_m3fm", "m3fm.processing.processing_m3fm", "m3fm.inference.pipeline")
CATALOGUE_FILE = "m3fm.processing.catalogue_file"
# When transformers saves a class it follows its module's relative imports, and fails on one from another folder.
# So those modules import from other folders by full name.
OWN_IMPORT = re.compile(r"^( *)from (\.[\w.]*|m3fm\.[\w.]+) import (\w*)", re.MULTILINE)


def code_files() -> dict[str, str]:
    """By file name, the entry points and all that they import. transformers needs them side by side in one folder."""
    files = flattened_files(ENTRY_POINTS)
    # transformers fetches, and saves again, only the files that a class's module names in an import.
    named = "".join(f"    from .{Path(name).stem} import __doc__\n" for name in sorted(files))
    files["export.py"] += f"\n\nif False:  # makes transformers keep all of this checkpoint's code together\n{named}"
    return dict(sorted(files.items()))


def flattened_files(roots: Iterable[str]) -> dict[str, str]:
    """By file name, the modules `roots` and all that they import, rewritten to lie side by side."""
    modules: dict[str, str] = {}
    files: dict[str, str] = {}
    waiting = list(roots)
    while waiting:
        module = waiting.pop()
        name = f"{module.rpartition('.')[2]}.py"
        if modules.setdefault(name, module) != module:
            raise RuntimeError(f"{module} and {modules[name]} would both be saved as {name}")
        if name not in files:
            files[name], imported = _flattened(module)
            waiting += imported
    return files


def _flattened(module: str) -> tuple[str, list[str]]:
    """A module's source with each import from this package turned into a sibling's, and the modules so named."""
    if module == CATALOGUE_FILE:  # only Python files travel with a checkpoint's code
        return f"STORED = {pformat(import_module(module).STORED, width=120, sort_dicts=False)}\n", []
    imported = []

    def sibling(found: re.Match[str]) -> str:
        indent, source, first = found.groups()
        target = resolve_name(source, module.rpartition(".")[0])
        is_package = _file(target).stem == "__init__"
        imported.append(f"{target}.{first}" if is_package else target)
        return f"{indent}from .{'' if is_package else target.rpartition('.')[2]} import {first}"

    return OWN_IMPORT.sub(sibling, _file(module).read_text("utf-8")), imported


def _file(module: str) -> Path:
    spec = find_spec(module)
    assert spec and spec.origin, module
    return Path(spec.origin)
