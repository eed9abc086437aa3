"""`compute_metrics` for a `Trainer` that generates reports."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .metrics.words import words
from .scoring import score_reports


def build_compute_metrics(processor: Any, meteor: bool = False) -> Callable[[Any], dict[str, float]]:
    """Gives `en_bleu4`, `zh_finding_accuracy`, `zh_distinct` and the like, for each language in the labels.

    Args:
        processor: an `M3FMProcessor` or its tokenizer. Each row of labels starts with its language's token.
        meteor: whether to start Java at each evaluation.
    """
    tokenizer = getattr(processor, "tokenizer", processor)
    languages = {tokenizer.convert_tokens_to_ids(token): lang for lang, token in tokenizer.lang_tokens.items()}

    def decode(ids: np.ndarray) -> list[str]:
        return [tokenizer.decode(row[row >= 0].tolist(), skip_special_tokens=True) for row in ids]

    def compute_metrics(output: Any) -> dict[str, float]:
        generated = output.predictions[0] if isinstance(output.predictions, tuple) else output.predictions
        generated, labels = np.asarray(generated), np.asarray(output.label_ids)
        if generated.ndim != 2 or generated.dtype.kind not in "iu":
            raise ValueError("report metrics need generated token ids, not logits: set predict_with_generate=True")
        if not np.isin(labels[:, 0], list(languages)).all():
            raise ValueError(f"every row of labels must start with one of {', '.join(tokenizer.lang_tokens.values())}")
        metrics: dict[str, float] = {}
        for token, lang in languages.items():
            if (rows := labels[:, 0] == token).any():
                reports = decode(generated[rows])
                scores = score_reports(reports, decode(labels[rows]), lang, meteor)
                scores["distinct"] = len({words(report, lang) for report in reports}) / len(reports)
                metrics |= {f"{lang}_{name}": value for name, value in scores.items()}
        return metrics

    return compute_metrics
