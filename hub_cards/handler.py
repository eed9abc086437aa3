"""
The server for Inference Endpoints. It is published beside the weights, and runs without the m3fm package.

It needs a custom container: the stock one's toolkit imports `is_tf_available`, which transformers 5 lacks.
"""

import argparse
import base64
import json
import os
import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transformers import pipeline

PORT = 8000
MAX_REQUEST_BYTES = 2**29


class EndpointHandler:
    """
    Takes `{"inputs": ..., "parameters": {"lang": ...}}`, and returns the record of `m3fm report --json` for each study.

    An input is a file in base64, or, from Python, bytes or an image. A list is several studies, and a list within
    it is one study's files. Text is never taken for a path or an address.
    """

    def __init__(self, path: str = "") -> None:
        self.pipeline = pipeline("report-generation", model=path or str(Path(__file__).parent), trust_remote_code=True)

    def __call__(self, data: dict[str, Any]) -> list[dict[str, Any]]:
        if not isinstance(data, dict):
            raise ValueError("the request must be a JSON object")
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


def create_app(handler: EndpointHandler) -> Any:
    """`POST /` drafts, one request at a time, and `GET /health` says that the model is loaded."""
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.requests import Request
    from starlette.responses import JSONResponse, Response
    from starlette.routing import Route

    model_is_busy = threading.Lock()

    def answer(body: bytearray) -> Response:
        try:
            with model_is_busy:
                return Response(json.dumps(handler(json.loads(body))), media_type="application/json")
        except (ValueError, TypeError, RecursionError) as error:
            return JSONResponse({"error": str(error).encode(errors="replace").decode()}, 400)

    async def draft(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                return JSONResponse({"error": f"too large: over the limit of {MAX_REQUEST_BYTES:,} bytes"}, 413)
        return await run_in_threadpool(answer, body)

    return Starlette(routes=[Route("/", draft, methods=["POST"]), Route("/health", lambda _: JSONResponse("ok"))])


if __name__ == "__main__":  # it checks no token, so it listens on loopback unless it is given a host
    import uvicorn

    parser = argparse.ArgumentParser()
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=PORT)
    uvicorn.run(create_app(EndpointHandler()), **vars(parser.parse_args()), access_log=False)
