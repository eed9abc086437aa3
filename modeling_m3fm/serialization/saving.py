"""Loading that fails clearly, and saving that leaves a whole checkpoint: weights, processor, code and terms."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import PreTrainedModel
from transformers.utils import cached_file, logging

from .export import IN_PACKAGE, REPORT_TASK, code_files
from .notice import NOTICE, TAGS, front_matter, notice

logger = logging.get_logger("transformers")

# Each class writes its own entry when it is saved. A folder needs them all.
AUTO_MAP = {
    "AutoConfig": "configuration_m3fm.M3FMConfig",
    "AutoModel": "modeling_m3fm.M3FMForReportGeneration",
    "AutoModelForImageTextToText": "modeling_m3fm.M3FMForReportGeneration",
    "AutoModelForZeroShotImageClassification": "modeling_m3fm.M3FMModel",
}
PIPELINES = {REPORT_TASK: {"impl": "pipeline.ReportPipeline", "pt": ["AutoModel"], "type": "image"}}
PROCESSOR_FILES = ("processor_config.json", "tokenizer.json", "tokenizer_config.json")
HUB_OPTIONS = ("cache_dir", "local_files_only", "proxies", "revision", "subfolder", "token")
STOCK_CARD = "This model card has been automatically generated"  # in the blank that transformers pushes
# `Trainer` pushes its whole output folder, less what the `.gitignore` there names.
PRIVATE_FILES = b"""
# Trainer's records hold local paths, the host's name and any hub_token.
training_args.bin
/trainer_state.json
events.out.tfevents.*
"""


def _ignore_private_files(folder: Path) -> None:
    with (folder / ".gitignore").open("a+b") as file:
        file.seek(0)
        if PRIVATE_FILES not in file.read():
            file.write(PRIVATE_FILES)


class SelfContainedModel(PreTrainedModel):
    """A model that remembers the processor that it was loaded beside, and saves it too."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.add_model_tags(list(TAGS))
        self._processor_files: dict[str, bytes] = {}
        self._processor_fits = self._input_form()

    def _input_form(self) -> tuple:
        return self.config.image_size, self.config.decoder.vocab_size, dict(self.config.lang_token_ids)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """As in transformers, except that missing weights are an error and never a random start."""
        name, wants_info = pretrained_model_name_or_path, kwargs.pop("output_loading_info", False)
        kwargs.setdefault("use_kernels", False)  # or on a GPU, transformers fetches code from the Hub
        try:
            model, info = super().from_pretrained(name, *args, output_loading_info=True, **kwargs)
        except SafetensorError as error:
            raise ValueError(f"{name}: the weights are truncated or damaged ({error})") from None
        if missing := sorted(info["missing_keys"]):
            raise OSError(f"{name}: {len(missing)} weights are missing, such as {missing[0]}")
        if name is not None:
            hub = {key: kwargs[key] for key in HUB_OPTIONS if key in kwargs}
            with suppress(OSError):  # a model loads without its processor
                paths = {file: cached_file(name, file, **hub) for file in PROCESSOR_FILES}
                model._processor_files = {file: Path(path).read_bytes() for file, path in paths.items() if path}
        return (model, info) if wants_info else model

    def save_pretrained(
        self, save_directory: str | os.PathLike, is_main_process: bool = True, *args: Any, **kwargs: Any
    ) -> None:
        """As in transformers. A processor that is already in the folder stays."""
        self.config.auto_map, self.config.custom_pipelines = dict(AUTO_MAP), dict(PIPELINES)
        for name in self.config.sub_configs:  # transformers drops only the whole model's note of where it came from
            getattr(self.config, name).name_or_path = ""
        super().save_pretrained(save_directory, is_main_process, *args, **kwargs)
        if self.should_save_on_this_rank(is_main_process):
            folder = Path(save_directory)
            self._complete(folder)
            # While it trains, `Trainer` saves to a subfolder and pushes the folder above.
            _ignore_private_files(folder.parent if re.fullmatch(r"checkpoint-\d+", folder.name) else folder)

    def _complete(self, folder: Path) -> None:
        code = code_files() if IN_PACKAGE else {}  # of a checkpoint's own code, transformers has copied all
        for name, text in (code | {NOTICE: notice(self.config)}).items():
            (folder / name).write_text(text, "utf-8")
        if self._processor_fits == self._input_form() and not any((folder / f).exists() for f in PROCESSOR_FILES):
            for name, content in self._processor_files.items():
                (folder / name).write_bytes(content)

    def _upload_modified_files(self, working_dir: str | os.PathLike, repo_id: str, *args: Any, **kwargs: Any) -> Any:
        """`push_to_hub` and `save_pretrained(push_to_hub=True)` both end here, after they have written their card."""
        folder, card = Path(working_dir), Path(working_dir, "README.md")
        self._complete(folder)
        if not all((folder / name).exists() for name in PROCESSOR_FILES):
            logger.warning(f"This model knows no processor that fits it: also call processor.push_to_hub({repo_id!r}).")
        text = card.read_text("utf-8")
        if STOCK_CARD in text:
            front = front_matter(self.config, tags=self.model_tags)
            card.write_text(front + notice(self.config, repo_id), "utf-8")
        elif "model-index:" in text:
            logger.warning(f"{repo_id} keeps its card, whose results may be of other weights.")
        return super()._upload_modified_files(working_dir, repo_id, *args, **kwargs)
