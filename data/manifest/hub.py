"""Find the tables of a data set in the Hub's layout, in a local folder or on the Hub."""

import re
from pathlib import Path

from .tables import SUFFIXES, table_suffix

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def locate(name: str) -> Path:
    """A local path if it can be one. Only what can be nothing but `owner/name` is looked up on the Hub."""
    path = Path(name).expanduser()
    if path.exists():
        return path
    if not HUB_ID.fullmatch(name) or path.parent.exists() or table_suffix(path) in (*SUFFIXES, ".xls", ".json"):
        raise FileNotFoundError(f"{name}: no such file or folder")
    from huggingface_hub import snapshot_download

    from ...downloads import hub_access

    try:
        with hub_access(name, "dataset"):
            return Path(snapshot_download(name, repo_type="dataset"))
    except OSError as error:
        cause = str(error).partition("\n")[0]
        raise FileNotFoundError(f"{name}: no such file, and it could not be fetched from the Hub: {cause}") from error


def split_tables(folder: Path) -> list[tuple[Path, str | None]]:
    """Each table with its split. The card's default configuration decides; without one, the files' names do."""
    from datasets.data_files import DataFilesDict, get_data_patterns, sanitize_patterns
    from datasets.utils.metadata import MetadataConfigs
    from huggingface_hub import DatasetCard

    base, card = str(folder.resolve()), folder / "README.md"
    configs = MetadataConfigs.from_dataset_card_data(DatasetCard.load(card).data) if card.is_file() else None
    config = {}
    if configs:
        if (default := configs.get_default_config_name()) is None:
            raise ValueError(f"{folder} has several configurations and no default; name one of its tables instead")
        config = configs[default]
        base = str(Path(base, config.get("data_dir", "")))
    patterns = sanitize_patterns(config["data_files"]) if "data_files" in config else get_data_patterns(base)
    splits = DataFilesDict.from_patterns(patterns, base_path=base)
    tables = [
        # The Hub calls an undivided data set "train".
        (Path(file), None if list(splits) == ["train"] else str(split))
        for split, files in splits.items()
        for file in files
        if table_suffix(Path(file)) in SUFFIXES and table_suffix(Path(file)) != ".txt"
    ]
    if not tables:
        raise ValueError(f"{folder} holds no manifest; `m3fm data convert` makes one from a public data set")
    return tables
