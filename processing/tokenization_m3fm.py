"""One byte-level BPE tokenizer for all languages."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from transformers import BatchEncoding, TokenizersBackend

from .script import script_language

PAD, EOS = "[PAD]", "[EOS]"


def lang_token(lang: str) -> str:
    """The token that starts a report. The paper calls Chinese `[CH]`."""
    return "[CH]" if lang == "zh" else f"[{lang.upper()}]"


class M3FMTokenizer(TokenizersBackend):
    """
    A report is its language's token, its text, and `[EOS]`. Any text decodes to exactly what was encoded, and a
    report that holds the characters "[CH]" keeps them as text.

    Without `lang`, a text with Chinese characters is taken as Chinese, and any other as the first language.
    """

    model_input_names = ("input_ids", "attention_mask")

    @property
    def lang_tokens(self) -> dict[str, str]:
        return {lang: lang_token(lang) for lang in self.init_kwargs["languages"]}

    def __call__(self, text: Any = None, *args: Any, lang: str | Sequence[str] | None = None, **kwargs: Any) -> Any:
        encoded = super().__call__(text, *args, **kwargs)
        if text is not None and kwargs.get("add_special_tokens", True):
            self._set_languages(encoded, [text] if isinstance(text, str) else text, lang)
        return encoded

    def save_pretrained(self, *args: Any, **kwargs: Any) -> Any:
        for key in ("dtype", "device_map"):  # `pipeline` hands the model's options to the processor too
            self.init_kwargs.pop(key, None)
        return super().save_pretrained(*args, **kwargs)

    def _set_languages(self, encoded: BatchEncoding, texts: Sequence[str], lang: str | Sequence[str] | None) -> None:
        """The post-processor starts each row with the first language's token. Put the row's own there."""
        ids = {name: self.convert_tokens_to_ids(token) for name, token in self.lang_tokens.items()}
        first = next(iter(ids))
        if lang is None:
            lang = [script_language(text, first) for text in texts] if "zh" in ids else first
        langs = [lang] * len(texts) if isinstance(lang, str) else list(lang)
        if len(langs) != len(texts):
            raise ValueError(f"{len(langs)} languages were given for {len(texts)} texts")
        rows = encoded["input_ids"]
        for row, name in zip([rows] if isinstance(rows[0], int) else rows, langs, strict=True):
            if name not in ids:
                raise ValueError(f"unknown language {name!r}: this tokenizer knows {', '.join(ids)}")
            row[np.argmax(np.asarray(row) == ids[first])] = ids[name]  # padding may come before it
