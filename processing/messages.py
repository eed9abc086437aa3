"""Warnings and errors that a Chinese reader gets in Chinese."""

from typing import Any, Self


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


def localised(text: str, lang: str) -> str:
    """Plain text in `lang`, or in English where there is no other."""
    return text.zh if lang == "zh" and isinstance(text, Message) else str.__str__(text)
