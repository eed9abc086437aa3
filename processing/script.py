"""Tell Chinese text by its script, and bring it to one form."""

import re
from functools import cache
from importlib import import_module
from typing import Any

HAN = re.compile("[\u4e00-\u9fff]")
_HAN_RUN = re.compile(f"{HAN.pattern}+")


def script_language(text: str, otherwise: str = "en") -> str:
    """`zh` for a text with any Chinese character."""
    return "zh" if HAN.search(text) else otherwise


def simplified(text: str) -> str:
    """`text` with its traditional characters as simplified ones.

    >>> simplified("左側氣胸")
    '左侧气胸'
    """
    return _HAN_RUN.sub(lambda run: _simplified_run(run[0]), text)


def _simplified_run(run: str) -> str:
    # GB 2312 is the simplified set. A saved checkpoint reads back only such text, and so needs no OpenCC installed.
    in_simplified_set = b"?" not in run.encode("gb2312", "replace")
    return run if in_simplified_set else _converter().convert(run)


@cache
def _converter() -> Any:
    return import_module("opencc").OpenCC("t2s")  # transformers would demand a package that an import statement names
