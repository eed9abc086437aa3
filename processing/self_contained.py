"""Save a processor with code that runs without this package."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any


class SelfContainedProcessor:
    """transformers copies a class's module as it is, without what it imports from other folders. This adds that."""

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> Any:
        saved = super().save_pretrained(save_directory, *args, **kwargs)  # type: ignore[misc]
        self._write_code(Path(save_directory))
        return saved

    def _upload_modified_files(self, working_dir: str | os.PathLike, *args: Any, **kwargs: Any) -> Any:
        """`save_pretrained(push_to_hub=True)` uploads before it returns."""
        self._write_code(Path(working_dir))
        return super()._upload_modified_files(working_dir, *args, **kwargs)  # type: ignore[misc]

    def _write_code(self, folder: Path) -> None:
        # A checkpoint's copy runs under another name, and transformers has copied all of it.
        if modules := [cls.__module__ for cls in type(self).__mro__ if cls.__module__.startswith("m3fm.")]:
            export = import_module("m3fm.serialization.export")  # a statement would save the model's code too
            for name, text in export.flattened_files(modules).items():
                (folder / name).write_text(text, "utf-8")
