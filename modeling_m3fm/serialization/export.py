"""
The code that a saved folder holds, so that it loads and reports without this package.

transformers runs such code from one flat folder, and follows only imports of the form `from .sibling import name`.
The package has subfolders, so its imports are rewritten to that form. Without the rewriting, `trust_remote_code=True`
fails on the first import from another folder; the only other way is to keep all these modules in one folder.
"""

import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from pprint import pformat

# transformers runs a checkpoint's copy of this module under another name.
IN_PACKAGE = __name__ == "m3fm.serialization.export"
REPORT_TASK = "report-generation"
ENTRY_POINTS = ("m3fm.modeling_m3fm", "m3fm.processing.processing_m3fm", "m3fm.inference.pipeline")
CATALOGUE_FILE = "m3fm.processing.catalogue_file"
# When transformers saves a class it follows its module's relative imports, and fails on one from another folder.
# So those modules import from other folders by full name.
OWN_IMPORT = re.compile(r"^( *)from (\.[\w.]*|m3fm\.[\w.]+) import ", re.MULTILINE)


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
    for module in sorted(needed_by(roots)):
        name = f"{module.rpartition('.')[2]}.py"
        if modules.setdefault(name, module) != module:
            raise RuntimeError(f"{module} and {modules[name]} would both be saved as {name}")
    return {name: _flattened(module) for name, module in modules.items()}


def needed_by(roots: Iterable[str]) -> set[str]:
    """The modules `roots`, and all of the package's that they import, however indirectly. None of them is run."""
    found, waiting = set(), list(roots)
    while waiting:
        if (module := waiting.pop()) not in found:
            found.add(module)
            waiting += _imports(module)
    return found


def _flattened(module: str) -> str:
    if module == CATALOGUE_FILE:  # only Python files travel with a checkpoint's code
        return f"STORED = {pformat(import_module(module).STORED, width=120, sort_dicts=False)}\n"
    return OWN_IMPORT.sub(lambda found: f"{found[1]}from .{found[2].rpartition('.')[2]} import ", _source(module))


@cache
def _imports(module: str) -> list[str]:
    return [resolve_name(name, module.rpartition(".")[0]) for _, name in OWN_IMPORT.findall(_source(module))]


def _source(module: str) -> str:
    """`find_spec` is asked only for a top-level folder, as it would run the packages on the way to a deeper module."""
    parts = module.split(".")
    spec = find_spec(".".join(parts[:2]))
    assert spec and spec.origin, module
    path = Path(spec.origin).parent.joinpath(*parts[2:]).with_suffix(".py") if parts[2:] else Path(spec.origin)
    if path.stem == "__init__" or not path.is_file():
        raise RuntimeError(f"a checkpoint's code must import from a module, and {module} is not one")
    return path.read_text("utf-8")
