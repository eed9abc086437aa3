"""Send a staged folder to the Hub as one commit."""

import logging
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import HfHubHTTPError

from ..checkpoint import CARD_FILES
from .space import MODEL, SDK

logger = logging.getLogger(__name__)

# Left over from an earlier commit, these would be taken for the new weights or their record.
WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "model-?????-of-?????.safetensors")
REPLACED = [prefix + name for name in (*WEIGHTS, *CARD_FILES) for prefix in ("", f"{MODEL}/")]


def staged_files(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def upload(folder: Path, name: str, public: bool = False, space: bool = False) -> str:
    """Create the repository if it is new, and return the commit's address. An existing one keeps its visibility."""
    api, kind, files = HfApi(), "space" if space else "model", staged_files(folder)
    try:
        api.create_repo(name, repo_type=kind, private=not public, exist_ok=True, space_sdk=SDK if space else None)
        before = api.repo_info(name, repo_type=kind)
    except Exception as error:
        raise _failure(name, error) from error
    if not before.private and not public:
        raise ValueError(f"{name} exists and is public: pass --public to publish there")
    if before.private and public:
        logger.warning("%s exists and stays private: change that in its settings on the Hub.", name)
    others = {file.rfilename for file in getattr(before, "siblings", None) or ()} - set(files)
    stale = [CommitOperationDelete(path) for path in sorted(others) if any(fnmatch(path, p) for p in REPLACED)]
    operations: list[CommitOperation] = [*stale, *(CommitOperationAdd(path, file) for path, file in files.items())]
    try:
        return api.create_commit(name, operations, commit_message="Publish M3FM", repo_type=kind).commit_url
    except Exception as error:
        raise _failure(name, error) from error


def _failure(name: str, error: BaseException) -> OSError:
    """The client raises its transport's errors, its own, and bare `RuntimeError`s around either."""
    if type(error) is RuntimeError and error.__cause__:
        error = error.__cause__
    if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403):
        return OSError(
            f"the Hub refused the token: run `hf auth login`, or set HF_TOKEN, with one that can write {name}"
        )
    cause = " ".join(str(error).split()) or type(error).__name__
    return OSError(f"publishing {name} failed ({cause}). No partial commit was made: run the command again")
