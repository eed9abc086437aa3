"""The image processor and the tokenizer as one object."""

import json
from collections.abc import Sequence
from typing import Any

from transformers import BatchFeature, ProcessorMixin

from .image_processing_m3fm import M3FMImageProcessor
from .self_contained import SelfContainedProcessor
from .tokenization_m3fm import M3FMTokenizer


class M3FMProcessor(SelfContainedProcessor, ProcessorMixin):
    """Gives `pixel_values` for images, and padded `input_ids` for reports in `lang`: one language, or one a row."""

    def __init__(self, image_processor: M3FMImageProcessor, tokenizer: M3FMTokenizer) -> None:
        super().__init__(image_processor, tokenizer)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise ValueError(
                f"{pretrained_model_name_or_path}: the tokenizer's files are truncated or damaged ({error})"
            ) from None

    def __call__(
        self,
        images: Any = None,
        text: str | Sequence[str] | None = None,
        lang: str | Sequence[str] | None = None,
        return_tensors: str | None = None,
        **kwargs: Any,
    ) -> BatchFeature:
        if images is None and text is None:
            raise ValueError("give images, text, or both")
        data = {} if images is None else dict(self.image_processor(images, return_tensors=return_tensors))
        if text is not None:
            options = {"padding": True, "truncation": True} | kwargs
            data.update(self.tokenizer(text, lang=lang, return_tensors=return_tensors, **options))
        return BatchFeature(data)
