"""A Space that runs the demo. It carries the package and the checkpoint, so it needs no token."""

import sys
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from pathlib import Path

from huggingface_hub import SpaceCardData

from ..checkpoint import write_files
from ..serialization.notice import NOTICE
from .staging import requirements

MODEL = "model"
PACKAGES = (
    "m3fm",
    "m3fm.decision",
    "m3fm.generation",
    "m3fm.serialization",
    "m3fm.processing",
    "m3fm.processing.io",
    "m3fm.processing.imaging",
    "m3fm.processing.lexicon",
    "m3fm.inference",
    "m3fm.inference.studies",
    "m3fm.inference.outputs",
    "m3fm.service",
    "m3fm.service.page",
    "m3fm.demo",
)
SUFFIXES = (".py", ".css", ".html", ".js", ".sql", ".yaml")
WEB_PACKAGES = ("fastapi", "pydantic", "python-multipart", "starlette", "uvicorn")
SDK = "docker"
DOCKERFILE = f"""FROM python:{sys.version_info.major}.{sys.version_info.minor}-slim
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt && useradd --create-home --uid 1000 m3fm
COPY --chown=m3fm . .
USER m3fm
CMD ["python", "app.py"]
"""
CARD = f"""---
{{metadata}}
---

# M3FM

Drafts chest X-ray and CT reports. Every report is an unverified draft. This is not a medical device.
**Upload nothing that identifies a patient.** See the [model card]({MODEL}/README.md) and the [terms]({MODEL}/{NOTICE}).

为胸片和胸部 CT 起草报告。所有报告均为未经核实的草稿，本模型不是医疗器械。
**请勿上传可识别患者身份的资料。** 另见[模型卡]({MODEL}/README.md)与[使用条款]({MODEL}/{NOTICE})。
"""


def stage_space(folder: Path) -> None:
    """Write all but the checkpoint, which belongs in the subfolder `MODEL`."""
    try:
        pinned = "".join(f"{name}=={version(name)}\n" for name in WEB_PACKAGES)
    except PackageNotFoundError:
        raise ValueError(
            "a Space runs the web server that is installed here: install m3fm with the extra `demo`"
        ) from None
    metadata = SpaceCardData(title="M3FM", sdk=SDK, app_port=7860)
    made: dict[str, str | bytes] = {
        f"{package.replace('.', '/')}/{file.name}": file.read_bytes()
        for package in PACKAGES
        for file in files(package).iterdir()
        if file.name.endswith(SUFFIXES)
    }
    made["README.md"] = CARD.format(metadata=metadata.to_yaml())
    made["app.py"] = files(__package__).joinpath("space_app.py").read_bytes()
    made["requirements.txt"] = requirements() + pinned
    made["Dockerfile"] = DOCKERFILE
    write_files(folder, made)
