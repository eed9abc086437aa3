"""`pipeline("report-generation", model=...)`."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from transformers import AutoModel
from transformers.pipelines import PIPELINE_REGISTRY, Pipeline

from ..processing.io.identity import check_one_study
from ..serialization.export import IN_PACKAGE, REPORT_TASK
from .drafter import Drafter, Record
from .studies.discovery import find_studies, study_from_files
from .studies.study import Study, View


class ReportPipeline(Pipeline):
    """
    Takes a path, a folder, a PIL image or an array, or a list of them, in which a nested list is one study. Returns a
    list with the record of `m3fm report --json` for each study. One that cannot be read has an `error`, and the others
    are still reported. It takes `lang`, and the arguments of `generate`, such as `num_beams`.
    """

    _load_processor = True
    _load_image_processor = _load_feature_extractor = _load_tokenizer = False

    def _sanitize_parameters(
        self, lang: str | Sequence[str] | None = None, generate_kwargs: dict[str, Any] | None = None, **generating: Any
    ) -> tuple[dict, dict, dict]:
        langs = {} if lang is None else {"langs": [lang] if isinstance(lang, str) else list(lang)}
        return {}, langs | (generate_kwargs or {}) | generating, {}

    def preprocess(self, inputs: Any) -> Iterator[Study]:
        for index, item in enumerate(inputs if isinstance(inputs, list | tuple) else [inputs]):
            if isinstance(item, str | os.PathLike):
                yield from find_studies([os.fspath(item)])
            elif not isinstance(item, list | tuple):
                yield self._in_memory(f"image {index}", [item])
            elif all(isinstance(view, str | os.PathLike) for view in item):
                yield study_from_files(item)
            else:
                yield self._in_memory(f"study {index}", item)

    def _in_memory(self, name: str, images: Sequence[Any]) -> Study:
        def load() -> Iterator[View]:
            check_one_study(images)
            for index, image in enumerate(images):
                yield View.read(f"view {index}", image, self.processor.image_processor.laterals)

        return Study(name, [], load)

    def _forward(
        self,
        studies: Iterator[Study],
        batch_size: int | None = None,
        langs: Sequence[str] | None = None,
        **generating: Any,
    ) -> Iterator[Record]:
        drafter = Drafter((self.model, self.processor), batch_size=batch_size or self._batch_size)
        return drafter.draft(studies, langs or drafter.languages, **generating)

    def postprocess(self, records: Iterator[Record]) -> list[Record]:
        return list(records)

    def __call__(self, inputs: Any, batch_size: int | None = None, **kwargs: Any) -> list[Record]:
        # The base class batches inputs. Here one input may hold many studies, so `Drafter` batches their images.
        options = self._forward_params | self._sanitize_parameters(**kwargs)[1]
        return self.postprocess(self._forward(self.preprocess(inputs), batch_size, **options))

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: Any) -> None:
        """The model's folder already holds this pipeline."""
        self.processor.save_pretrained(save_directory)
        self.model.save_pretrained(save_directory, **kwargs)


if IN_PACKAGE:
    PIPELINE_REGISTRY.register_pipeline(REPORT_TASK, ReportPipeline, pt_model=AutoModel, type="image")
