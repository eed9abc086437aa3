"""The HTTP API, and the page that is built on it."""

import asyncio
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi import Path as InPath
from fastapi.responses import PlainTextResponse, StreamingResponse
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.staticfiles import StaticFiles

from .. import __version__
from ..inference.reporting import example_path
from ..processing.catalogue import display_name
from ..processing.io.limits import MAX_FRAMES
from . import exports
from .access import Access, Guard
from .corrections import Edit, is_correctable
from .faults import NO_FILES, RefusedError
from .intake import Intake, Receipt
from .words import PAGE_LANGUAGES, WORDS
from .worklist import Details, Filter, Listing, View, Worklist

UPLOADS_AT_ONCE = 4
NO_TELEMETRY = dict.fromkeys(("tracing", "metrics", "logs", "operation_spans", "auto_configure"), False)
FILES = {"type": "object", "properties": {"files": {"type": "array", "items": {"type": "string", "format": "binary"}}}}
UPLOAD = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": FILES}}}}


def _owner(request: Request, _: Annotated[Any, Depends(HTTPBearer(auto_error=False))]) -> str:
    """`Guard` has checked the token. The dependency only tells the OpenAPI page of it."""
    return request.scope["owner"]


Owner = Annotated[str, Depends(_owner)]
Language = Annotated[Literal["en", "zh"], Query(description="Of headings, warnings and errors")]


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def _upload_routes(intake: Intake) -> APIRouter:
    routes, turns = APIRouter(), asyncio.Semaphore(UPLOADS_AT_ONCE)

    @routes.post("/studies", status_code=202, openapi_extra=UPLOAD)
    async def upload(request: Request, owner: Owner, complete: bool = False) -> Receipt:
        """Store images, DICOM or NIfTI files, or archives. With `complete`, their studies are drafted at once."""
        await run_in_threadpool(intake.check_room)
        async with turns, request.form(max_files=MAX_FRAMES, max_fields=0) as form:
            sent = [(file.filename or "", file.file) for _, file in form.multi_items() if isinstance(file, UploadFile)]
            if not sent:
                raise RefusedError(400, NO_FILES)
            return await run_in_threadpool(intake.add, sent, owner, complete)

    @routes.post("/example", status_code=202)
    def add_example(owner: Owner) -> Receipt:
        """Store the radiograph that comes with the install."""
        with (path := Path(example_path())).open("rb") as file:
            return intake.add([(path.name, file)], owner, complete=True)

    return routes


def _study_routes(worklist: Worklist) -> APIRouter:
    routes = APIRouter(prefix="/studies")

    @routes.get("")
    def list_studies(
        owner: Owner,
        show: Filter = "all",
        search: Annotated[str, Query(max_length=200, description="A part of the title")] = "",
        offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
        limit: Annotated[int, Query(ge=0, le=10_000)] = 100,
    ) -> Listing:
        """Urgent first, and then in the order of arrival."""
        return worklist.listing(owner, show, search, offset, limit)

    @routes.get("/{study}")
    def read_study(owner: Owner, study: str) -> Details:
        return worklist.details(owner, study)

    @routes.patch("/{study}")
    def correct_study(owner: Owner, study: str, edit: Edit) -> Details:
        """Edit reports and findings. The answer is 409 if the study has changed since `version`."""
        return worklist.correct(owner, study, edit)

    @routes.delete("/{study}", status_code=204)
    def delete_study(owner: Owner, study: str) -> None:
        """Delete its images, draft and corrections. What was sent to the PACS stays there."""
        worklist.delete(owner, study)

    @routes.post("/{study}/draft", status_code=202)
    def draft_again(owner: Owner, study: str) -> None:
        worklist.draft_again(owner, study)

    @routes.get("/{study}/views")
    def list_views(owner: Owner, study: str) -> list[View]:
        return worklist.views(owner, study)

    @routes.get("/{study}/views/{number}", response_class=Response)
    def read_view(owner: Owner, study: str, number: Annotated[int, InPath(ge=0, le=MAX_FRAMES)]) -> Response:
        """A JPEG of one of the listed views, counted from 0."""
        return Response(worklist.picture(owner, study, number), media_type="image/jpeg")

    @routes.get("/{study}/text", response_class=PlainTextResponse)
    def download_study(owner: Owner, study: str, lang: Language = "en") -> Response:
        details = worklist.details(owner, study)
        text = exports.as_text(details, worklist.catalogue, lang)
        return PlainTextResponse(text, headers=_attachment(exports.file_name(details.title)))

    return routes


def _export_routes(worklist: Worklist) -> APIRouter:
    routes = APIRouter(prefix="/export")

    def download(content: Any, kind: str, name: str) -> Response:
        return StreamingResponse(content, media_type=kind, headers=_attachment(name))

    @routes.get("/csv", response_class=StreamingResponse)
    def export_table(owner: Owner, lang: Language = "en") -> Response:
        """All studies, with reports and findings as corrected."""
        rows = exports.as_csv(worklist.all_details(owner), worklist.drafter.languages, lang)
        return download(rows, "text/csv", "m3fm-unverified-drafts.csv")

    @routes.get("/jsonl", response_class=StreamingResponse)
    def export_records(owner: Owner, lang: Language = "en") -> Response:
        """The model's record of each study, with the reader's correction beside it."""
        lines = exports.as_json_lines(worklist.all_details(owner), lang)
        return download(lines, "application/jsonl", "m3fm-unverified-drafts.jsonl")

    if worklist.store.is_lasting:

        @routes.get("/manifest", response_class=StreamingResponse)
        def export_training_set(owner: Owner) -> Response:
            """A ZIP of the reviewed studies: a manifest, and their images."""
            return download(exports.training_set(worklist, owner), "application/zip", "m3fm-reviewed.zip")

    return routes


def build_app(
    worklist: Worklist,
    intake: Intake,
    access: Access,
    max_upload_mb: int,
    make: Callable[..., FastAPI] = FastAPI,
    **shown: Any,
) -> FastAPI:
    """
    Args:
        make: Builds the bare application. FastAPI's own OpenAPI pages load scripts from another host.
        shown: More settings for the page to show.
    """
    description = f"{WORDS['en']['notice']} For research, beside the real reading."
    app = make(title="M3FM", version=__version__, description=description, telemetry=NO_TELEMETRY, redoc_url=None)
    for routes in (_upload_routes(intake), _study_routes(worklist), _export_routes(worklist)):
        app.include_router(routes, prefix="/api")

    catalogue = worklist.catalogue
    settings = {
        "words": WORDS,
        "names": {lang: {name: display_name(catalogue, name, lang) for name in catalogue} for lang in PAGE_LANGUAGES},
        "implies": {name: entry.get("implies", []) for name, entry in catalogue.items()},
        "correctable": {name: is_correctable(catalogue, name) for name in catalogue},
        "lasting": worklist.store.is_lasting,
        "max_upload_mb": max_upload_mb,
        "max_files": MAX_FRAMES,
    }

    @app.get("/settings", include_in_schema=False)
    def page_settings() -> dict[str, Any]:
        return settings | shown

    app.mount("/", StaticFiles(directory=str(files("m3fm.service.page")), html=True, follow_symlink=True))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=max_upload_mb * 10**6)
    app.add_middleware(Guard, access=access)
    return app
