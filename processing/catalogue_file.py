"""The content of `findings.yaml`. A saved checkpoint has no such file: its copy of this module holds the value."""

from importlib.resources import files

import yaml

STORED = yaml.safe_load(files("m3fm.processing").joinpath("findings.yaml").read_text("utf-8"))
