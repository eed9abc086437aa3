"""The handler for Inference Endpoints. It is published beside the weights, and runs without the m3fm package."""

import base64
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transformers import pipeline


class EndpointHandler:
    """
    Takes `{"inputs": ..., "parameters": {"lang": ...}}`, and returns the record of `m3fm report --json` for each study.

    An input is a file in base64, or an image that the server has decoded. A list is several studies, and a list within
    it is one study's files. Text is never taken for a path or an address.
    """

    def __init__(self, path: str = "") -> None:
        self.pipeline = pipeline("report-generation", model=path or str(Path(__file__).parent), trust_remote_code=True)

    def __call__(self, data: dict[str, Any]) -> list[dict[str, Any]]:
        inputs, parameters = data.get("inputs"), data.get("parameters") or {}
        if not inputs:
            raise ValueError('"inputs" must hold a file in base64, or a list of them')
        if not isinstance(parameters, dict) or set(parameters) - {"lang"}:
            raise ValueError('"parameters" may hold "lang" alone')
        with TemporaryDirectory() as folder:
            studies = [
                [_stored(view, Path(folder, f"{index}-{place}")) for place, view in enumerate(item)]
                if isinstance(item, list)
                else _stored(item, Path(folder, str(index)))
                for index, item in enumerate(inputs if isinstance(inputs, list) else [inputs])
            ]
            records = json.dumps(self.pipeline(studies, **parameters))
        return json.loads(records.replace(json.dumps(folder + os.sep)[1:-1], ""))  # a file goes by its place


def _stored(item: Any, path: Path) -> Any:
    if isinstance(item, str):
        try:
            item = base64.b64decode("".join(item.split()), validate=True)
        except ValueError:
            raise ValueError(f"input {path.name} is not base64") from None
    if not isinstance(item, bytes):
        return item
    path.write_bytes(item)
    return path
