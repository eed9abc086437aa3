"""A `gradio.Blocks` that is private however it is launched."""

from typing import Any

import gradio as gr
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .uploads import Uploads

API = "/gradio_api/"
# The rest of Gradio's API stores files, serves them, and fetches addresses for whoever asks.
USED_API = ("queue/join", "queue/data", "heartbeat/", "startup-events", "info", "app_id")
CONTENT_POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"


class Confine:
    """Close the routes that the page does not use, and forbid the browser to contact any other host."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("Content-Security-Policy", CONTENT_POLICY)
            await send(message)

        _, is_api, route = scope.get("path", "").partition(API)
        app = Response(status_code=404) if is_api and not route.startswith(USED_API) else self.app
        await app(scope, receive, send_with_policy)


class PrivateBlocks(gr.Blocks):
    def __init__(self, title: str, css: str, max_upload_bytes: int) -> None:
        super().__init__(title=title, analytics_enabled=False, fill_width=True)
        self.uploads, self._style, self._max_upload_bytes = Uploads(), css, max_upload_bytes

    def launch(self, **options: Any) -> Any:
        """Gradio takes these settings only at launch, and would read several from the environment."""
        upload = Route("/study", self.uploads.receive, methods=["POST"], max_body_size=self._max_upload_bytes)
        settings = {
            "app_kwargs": {"routes": [upload], "middleware": [Middleware(Confine)]},
            "theme": gr.themes.Base(primary_hue="sky", neutral_hue="slate", font="system-ui", font_mono="monospace"),
            "head": f"<style>{self._style}</style>",  # `css` would be rewritten, which breaks :has()
            "footer_links": [],
            "num_workers": 0,
            "quiet": True,
        }
        off = ("share", "run_history", "enable_monitoring", "mcp_server", "ssr_mode", "pwa")
        return super().launch(**settings | dict.fromkeys(off, False) | options)

    def forget(self, request: gr.Request) -> None:
        """Gradio would keep a session's last outputs in memory long after its tab is closed."""
        self.state_holder.session_data.pop(request.session_hash, None)
