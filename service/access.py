"""Who may use the page and the API. The browser sends no cookie, so another site cannot act in a reader's name."""

import hashlib
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .addresses import is_address, is_loopback
from .faults import NO_ROOM, NO_TOKEN, OTHER_SITE, SERVER_FAULT, RefusedError, log_fault
from .records import both_languages
from .store import STORAGE_FAULTS

MIN_TOKEN = 16  # characters
POLICY = "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; object-src 'none'"
DOCS_POLICY = "default-src 'self' 'unsafe-inline' data:"  # Swagger UI starts from a script in its page


@dataclass
class Access:
    """
    Args:
        host: The address that the server listens on.
        names: Host names by which it is reached, beside its addresses.
        token: What each request must bear.
        per_visitor: Each browser makes up a token of its own, and sees only what it uploaded.
    """

    host: str
    names: Collection[str] = ()
    token: str | None = None
    per_visitor: bool = False
    last_seen: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.is_local = is_loopback(self.host) and not self.names
        if self.token is not None and (len(self.token) < MIN_TOKEN or not all("!" <= c <= "~" for c in self.token)):
            raise ValueError(f"M3FM_TOKEN must be at least {MIN_TOKEN} ASCII characters, without spaces")
        if not (self.is_local or self.token or self.per_visitor):
            raise ValueError("other machines could reach the page, so it needs a token: set M3FM_TOKEN")

    def check_site(self, headers: Headers) -> None:
        """A name that is not ours may have been pointed at this machine by another site, to read from it."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        try:
            name, origin_parts = urlsplit(f"//{host}").hostname or "", urlsplit((origin or "").lower())
        except ValueError:
            raise RefusedError(403, OTHER_SITE) from None
        names = {name.lower() for name in (self.host, *self.names)}
        is_ours = is_loopback(name) or name in names or (not self.is_local and (self.per_visitor or is_address(name)))
        if not is_ours or not (
            origin is None or origin_parts.netloc == host or origin_parts.netloc in names - {self.host}
        ):
            raise RefusedError(403, OTHER_SITE)

    def owner(self, headers: Headers) -> str:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        # The page has a header of its own, since a proxy in front may want `Authorization` for its own login.
        given = headers.get("x-m3fm-token", given if scheme.lower() == "bearer" else "")
        if self.per_visitor and len(given) >= MIN_TOKEN:
            visitor = hashlib.sha256(given.encode()).hexdigest()
            self.last_seen[visitor] = time.monotonic()
            return visitor
        if self.per_visitor or (self.token and not secrets.compare_digest(given.encode(), self.token.encode())):
            raise RefusedError(401, NO_TOKEN)
        return ""

    def departed(self, seconds: float) -> list[str]:
        """The visitors who have not been heard from for `seconds`. Each is given once."""
        gone = [visitor for visitor, seen in list(self.last_seen.items()) if time.monotonic() - seen > seconds]
        for visitor in gone:
            del self.last_seen[visitor]
        return gone


def refusal(error: RefusedError) -> Response:
    return JSONResponse({"detail": both_languages(error.reason)}, error.status)


class Guard:
    """Check each request before its body is read, confine the page to this server, and keep faults out of the log."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def send_guarded(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                MutableHeaders(scope=message).update(self._headers(scope["path"]))
            await send(message)

        try:
            headers = Headers(scope=scope)
            self.access.check_site(headers)
            if scope["path"].startswith("/api/"):
                scope["owner"] = self.access.owner(headers)
            await self.app(scope, receive, send_guarded)
        except Exception as error:
            if not isinstance(error, RefusedError):
                log_fault("answering a request", error)
                error = (
                    RefusedError(507, NO_ROOM) if isinstance(error, STORAGE_FAULTS) else RefusedError(500, SERVER_FAULT)
                )
            if not started:
                await refusal(error)(scope, receive, send_guarded)

    def _headers(self, path: str) -> dict[str, str]:
        framing = "" if self.access.per_visitor else "; frame-ancestors 'none'"  # the Hub shows a Space in a frame
        return {
            "Content-Security-Policy": (DOCS_POLICY if path == "/docs" else POLICY) + framing,
            "Cache-Control": "no-store",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
        }
