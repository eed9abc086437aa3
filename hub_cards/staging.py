"""Build a repository's files afresh from a checkpoint, so that nothing else in its folder can be published."""

import json
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import requires
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..checkpoint import default_checkpoint, load, save
from ..evaluation.summary import Result
from ..inference.drafter import Drafter
from ..serialization.notice import provenance
from .card import card_files

LOCAL_PATH = re.compile(r"(/|~/|\.\.?/|[A-Za-z]:[\\/]|\\\\)\S")
SERVER_REQUIREMENTS = ("starlette>=1.11,<2", "uvicorn>=0.35,<1")
# Without -P, the checkpoint's modules, which lie beside the handler, could hide installed ones of the same name.
DOCKERFILE = """# A custom container for Inference Endpoints, which mounts this repository at /repository.
FROM python:3.11-slim
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt && useradd --create-home --uid 1000 m3fm
USER m3fm
ENV HF_HUB_OFFLINE=1
EXPOSE 8000
CMD ["python", "-P", "/repository/handler.py", "--host", "0.0.0.0"]
"""


def stage_model(
    checkpoint: str,
    folder: Path,
    name: str,
    evaluations: Mapping[str, Result],
    widgets: Sequence[Path] | None = None,
    terms: str | None = None,
) -> None:
    """Write the model repository `name` to the new `folder`. `checkpoint` is a folder, or `default`."""
    source = Path(default_checkpoint() if checkpoint == "default" else checkpoint)
    if not (source / "config.json").is_file():
        raise ValueError(f"{checkpoint} is not a checkpoint: name a folder that holds config.json, or `default`")
    model, processor = load(str(source))
    if terms:
        known = {"license_name": "custom-terms", "terms": ""} | provenance(model.config)
        if terms.strip() not in known["terms"]:
            known["terms"] = f"{known['terms']}\n\n{terms}".strip()
        model.config.provenance = known
    extras = card_files(Drafter((model, processor)), source, name, evaluations, widgets)
    extras["handler.py"] = files(__package__).joinpath("handler.py").read_bytes()
    extras["requirements.txt"] = requirements() + "".join(f"{line}\n" for line in SERVER_REQUIREMENTS)
    extras["Dockerfile"] = DOCKERFILE
    save(model, processor, folder, extras)
    for path in folder.glob("*.json"):
        if path.name != "tokenizer.json":  # its strings are tokens
            settings = without_paths(json.loads(path.read_bytes()), str(source / path.name))
            path.write_text(json.dumps(settings, ensure_ascii=False, indent=1) + "\n", "utf-8")


def requirements() -> str:
    return "".join(f"{line}\n" for line in requires("m3fm") or () if "extra ==" not in line)


def without_paths(value: Any, where: str) -> Any:
    """Drop transformers' notes of where a part was loaded from. Any other path may matter, so it is an error."""
    if isinstance(value, dict):
        kept = (key for key in value if not key.endswith("name_or_path"))
        return {key: without_paths(value[key], f"{where}: {key}") for key in kept}
    if isinstance(value, list):
        return [without_paths(item, where) for item in value]
    if isinstance(value, str) and LOCAL_PATH.match(value):
        raise ValueError(f"{where} holds a local path: remove it before publishing")
    return value
