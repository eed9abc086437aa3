"""Make parallel text with a translation model that runs on this machine."""

import re
from collections.abc import Iterable
from pathlib import Path

import torch
from datasets import Dataset
from tqdm import tqdm
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from ...data.manifest.store import to_dataset
from ...data.manifest.tables import Cells
from ...downloads import hub_access

SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
UNSPACED = ("zh", "ja")
LONGEST_SENTENCE = 400  # tokens
BATCH = 32


def sentences(text: str) -> list[str]:
    return [sentence for sentence in SENTENCE_END.split(" ".join(text.split())) if sentence]


def translate(
    texts: Iterable[str],
    name: str,
    source: str,
    target: str,
    prefix: str | None = None,
    target_token: str | None = None,
) -> dict[str, str]:
    """
    Each distinct sentence of `texts`, and its translation. Models drop sentences from longer input.

    A model of many languages is told the target by a `prefix` (T5's own is the default) or by a `target_token`
    that starts its output, such as NLLB's `deu_Latn`.
    """
    with hub_access(name):
        tokenizer = AutoTokenizer.from_pretrained(name)
        model = AutoModelForSeq2SeqLM.from_pretrained(name, use_kernels=False)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    if prefix is None and target_token is None and model.config.model_type == "t5":
        tasks = getattr(model.config, "task_specific_params", None) or {}
        prefix = tasks.get(f"translation_{source}_to_{target}", {}).get("prefix")
        if prefix is None:
            raise ValueError(f"{name} has no prompt for {source} to {target}: pass --prefix")
    options = {}
    if target_token:
        if target_token not in tokenizer.get_vocab():
            raise ValueError(f"{name} has no token {target_token!r}")
        options["forced_bos_token_id"] = tokenizer.convert_tokens_to_ids(target_token)

    distinct = sorted({sentence for text in texts for sentence in sentences(text)}, key=lambda s: (len(s), s))
    translations: list[str] = []
    for start in tqdm(range(0, len(distinct), BATCH), unit="sentence", unit_scale=BATCH, disable=None):
        batch = [(prefix or "") + sentence for sentence in distinct[start : start + BATCH]]
        inputs = tokenizer(batch, padding=True, return_tensors="pt").to(model.device)
        if (length := inputs.input_ids.shape[1]) > LONGEST_SENTENCE:
            raise ValueError(f"a sentence has {length} tokens; the most that is translated is {LONGEST_SENTENCE}")
        ids = model.generate(**inputs, max_new_tokens=2 * length + 10, **options)
        translations += tokenizer.batch_decode(ids, skip_special_tokens=True)
    return dict(zip(distinct, translations, strict=True))


def with_translations(rows: Dataset, source: str, target: str, name: str, **options: str | None) -> Dataset:
    """Fill `report_<target>` where it is empty, and name the model in `translated_<target>`."""
    old, new = f"report_{source}", f"report_{target}"
    if old not in rows.column_names:
        raise ValueError(f"the manifest has no column {old}")
    table = translate((row[old] for row in rows if row[old] and not row.get(new)), name, source, target, **options)

    def filled(row: Cells) -> Cells:
        if not row[old] or row.get(new):
            return row
        text = ("" if target in UNSPACED else " ").join(table[sentence] for sentence in sentences(row[old]))
        return row | {new: text, f"translated_{target}": f"machine-translated by {Path(name).name}"}

    return to_dataset(map(filled, rows))
