"""Reach the Hub within a time limit. Its own client waits for ever on a firewall that drops packets in silence."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from huggingface_hub import constants, get_session, try_to_load_from_cache
from huggingface_hub.utils import httpx

logger = logging.getLogger(__name__)

WAIT_SECONDS = 15  # for the Hub's first answer, and for any later one that the client sets no limit on
RETRY_AFTER_SECONDS = 60  # loading one model takes several calls, and only the first should wait
HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
ADVICE = "Set HF_ENDPOINT to a mirror of the Hub, or copy the folder from a machine that can reach it"

_silent_until: dict[str, float] = {}
_announced: set[str] = set()


def _host() -> str:
    """Without any password that the address holds."""
    return urlsplit(constants.ENDPOINT).netloc.rpartition("@")[2]


def _hub_answers() -> bool:
    if time.monotonic() < _silent_until.get(constants.ENDPOINT, 0):
        return False
    try:
        get_session().head(constants.ENDPOINT, timeout=WAIT_SECONDS, follow_redirects=False)
    except httpx.TransportError:
        logger.warning(f"{_host()} does not answer, so only files that are already in the cache can be used.")
        _silent_until[constants.ENDPOINT] = time.monotonic() + RETRY_AFTER_SECONDS
        return False
    return True


def _limit_wait(request: Any) -> None:
    seconds = max(WAIT_SECONDS, constants.HF_HUB_DOWNLOAD_TIMEOUT)
    limits = request.extensions.get("timeout", {})
    request.extensions["timeout"] = {step: limits.get(step) or seconds for step in ("connect", "read", "write", "pool")}


@contextmanager
def hub_access(name: str, repo_type: str = "model") -> Iterator[None]:
    """
    Wrap the calls that load `name`. They announce a download, and use the cache if the Hub does not answer.

    Raises:
        ConnectionError: the Hub does not answer, and the cache lacks a file.
    """
    if Path(name).exists() or not HUB_NAME.fullmatch(name) or constants.HF_HUB_OFFLINE:
        yield
        return
    is_cached = try_to_load_from_cache(
        name, "config.json" if repo_type == "model" else "README.md", repo_type=repo_type
    )
    if not is_cached and name not in _announced:
        _announced.add(name)
        logger.warning(f"{name} is not a folder here, so it is fetched from {_host()}.")
    with ExitStack() as undo:
        if answers := _hub_answers():
            hooks = get_session().event_hooks["request"]
            hooks.append(_limit_wait)
            undo.callback(hooks.remove, _limit_wait)
        else:
            constants.HF_HUB_OFFLINE = True
            undo.callback(setattr, constants, "HF_HUB_OFFLINE", False)
        try:
            yield
        except (OSError, httpx.TransportError) as error:
            if answers and not isinstance(error, httpx.TransportError):
                raise
            raise ConnectionError(f"{name} is not in the cache, and {_host()} does not answer. {ADVICE}") from error
