"""The page's texts, which its downloads use too."""

from importlib.resources import files

import yaml

from ..inference.outputs.formats import NOTICE

PAGE_LANGUAGES = ("en", "zh")

_pairs = yaml.safe_load(files(__package__).joinpath("words.yaml").read_text("utf-8"))
_pairs["notice"].insert(0, NOTICE)
WORDS = {lang: {key: pair[i] for key, pair in _pairs.items()} for i, lang in enumerate(PAGE_LANGUAGES)}
