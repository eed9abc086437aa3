"""Tell Chinese text by its script."""

import re

HAN = re.compile("[\u4e00-\u9fff]")


def script_language(text: str, otherwise: str = "en") -> str:
    """`zh` for a text with any Chinese character."""
    return "zh" if HAN.search(text) else otherwise
