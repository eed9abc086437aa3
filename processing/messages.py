"""Warnings and errors that a Chinese reader gets in Chinese."""

from collections.abc import Iterable
from typing import Any, Self, TypeGuard


class Message(str):
    """English text, which also knows its Chinese.

    >>> localised(Message("No lung is seen.", "未见肺组织。"), "zh")
    '未见肺组织。'
    """

    zh: str

    def __new__(cls, en: str, zh: str) -> Self:
        message = super().__new__(cls, en)
        message.zh = zh
        return message

    def __getnewargs__(self) -> tuple[Any, ...]:
        return str.__str__(self), self.zh

    def format(self, *args: Any, **kwargs: Any) -> "Message":
        """Fill in both languages. A value that is itself a `Message` goes into each in that language."""

        def filled(lang: str) -> str:
            def own(value: Any) -> Any:
                return localised(value, lang) if _is_message(value) else value

            return localised(self, lang).format(*map(own, args), **{key: own(value) for key, value in kwargs.items()})

        return Message(filled("en"), filled("zh"))

    def join(self, parts: Iterable[str], /) -> "Message":
        parts = list(parts)
        return Message(*(localised(self, lang).join(localised(part, lang) for part in parts) for lang in ("en", "zh")))


def _is_message(value: object) -> TypeGuard[Message]:
    """Without the package, a checkpoint's model and pipeline each get their own copy of the class."""
    return isinstance(value, str) and hasattr(value, "zh")


def localised(text: str, lang: str) -> str:
    """Plain text in `lang`, or in English where there is no other."""
    return text.zh if lang == "zh" and _is_message(text) else str.__str__(text)


def message_of(error: BaseException) -> str:
    """The `Message` that an error was raised with, which `str` would strip of its Chinese; or else its text."""
    if error.args and _is_message(error.args[0]):
        return error.args[0]
    return " ".join(str(error).split())
