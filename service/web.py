"""Run the page and the jobs behind it, each on a thread."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack

import uvicorn
from fastapi import FastAPI

from .background import Repeated

STOP_SECONDS = 30


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise OSError(f"cannot listen on {host}, port {port}: {cause}") from None


class Running(ExitStack):
    """What has been started. `close` stops it all, the last first."""

    url: str

    def __init__(self) -> None:
        super().__init__()
        self.stopping = threading.Event()

    def repeat(self, name: str, job: Callable[[], bool | None], pause: float) -> None:
        thread = Repeated(name, job, pause, self.stopping)
        thread.start()
        self.callback(thread.join, STOP_SECONDS)
        self.callback(self.stopping.set)

    def serve(self, app: FastAPI, listener: socket.socket) -> None:
        """Requests are not logged, since a search may name a patient."""
        config = uvicorn.Config(
            app,
            log_config=None,
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        host, port = listener.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        thread = threading.Thread(target=server.run, args=([listener],), name="page", daemon=True)
        thread.start()
        self.callback(thread.join, STOP_SECONDS)
        self.callback(setattr, server, "should_exit", True)

    def wait(self) -> None:
        """Until Ctrl+C, and then stop."""
        try:
            self.stopping.wait()
        except KeyboardInterrupt:
            pass
        finally:
            self.close()
