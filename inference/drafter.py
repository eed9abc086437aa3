"""The one path from studies to records. The commands, the pipeline and evaluation all take it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import torch
from transformers.utils.logging import disable_progress_bar

from ..checkpoint import default_checkpoint, load
from ..decisions import M3FMReading, decide, key_views, merge_views, usable_views
from ..errors import NOT_A_CHEST
from ..modeling_m3fm import M3FMForReportGeneration
from ..processing.processing_m3fm import M3FMProcessor
from .outputs.formats import Record
from .studies.loading import name_some
from .studies.study import Study
from .writing import Draft, write

VOLUME_WARNING = "Volumes are not validated on whole scans: the model was trained on single slices."
CPU_BATCH, GPU_BATCH = 8, 128
BATCHES_A_GROUP = 4  # reports are written for several batches at once, since a decoder step costs little more
TEXT_BATCH = 64
MOST_READERS = 8


@dataclass
class EncodedStudy:
    """A study on its way through the model. Once read, it has either an `error` or a `reading`."""

    study: Study
    names: list[str] = field(default_factory=list)
    views: list[M3FMReading] = field(default_factory=list)
    reading: M3FMReading | None = None
    error: str | None = None


class Drafter:
    """
    Args:
        model: A folder, a Hub name, or a loaded `(model, processor)`. Default: the bundled checkpoint.
        device: Default: CUDA if there is one.
        batch_size: Images a forward pass.
    """

    def __init__(
        self,
        model: str | tuple[M3FMForReportGeneration, M3FMProcessor] | None = None,
        device: str | None = None,
        batch_size: int | None = None,
    ) -> None:
        if isinstance(model, tuple):
            self.model, self.processor = model
            self.name = self.model.name_or_path
        else:
            disable_progress_bar()
            self.name = model or default_checkpoint()
            self.model, self.processor = load(self.name)
            device = device or (f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
        try:
            self.model = (self.model.to(device) if device else self.model).eval()
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"cannot use the device {device!r}: {str(error).splitlines()[0]}") from None
        self.batch_size = batch_size or (CPU_BATCH if self.model.device.type == "cpu" else GPU_BATCH)
        self.languages: list[str] = self.model.config.languages

    def draft(self, studies: Iterable[Study], langs: Sequence[str], with_report: bool = False) -> Iterator[Record]:
        """
        One record a study, in order, as they are ready. A study that fails gives `{"input", "error"}`.

        With no `langs` the records hold scores alone, and `with_report` takes them from image and report together.
        """
        for lang in langs:
            self.model.config.lang_token_id(lang)
        for group in self.read(studies):
            yield from self.records(group, langs, with_report)

    def records(self, group: list[EncodedStudy], langs: Sequence[str], with_report: bool = False) -> list[Record]:
        """The records of a group that `read` gave."""
        good = [seen for seen in group if seen.error is None]
        drafts = iter(self._records(good, langs, with_report) if good else ())
        return [next(drafts) if s.error is None else {"input": s.study.input, "error": s.error} for s in group]

    def as_read(self, study: Study) -> Study:
        """With its lateral views, if the model reads those."""
        return (study.with_laterals or study) if self.processor.image_processor.laterals else study

    def read(self, studies: Iterable[Study]) -> Iterator[list[EncodedStudy]]:
        """Encode the studies' views in full batches, holding no more than two batches of pixels."""
        group: list[EncodedStudy] = []
        waiting: list[tuple[EncodedStudy, np.ndarray]] = []
        views = 0
        for seen, squares in self._loaded(studies):
            group.append(seen)
            for square in squares:
                waiting.append((seen, square))
                if len(waiting) == self.batch_size:
                    self._encode(waiting)
            views += max(len(seen.names), 1)
            if views >= BATCHES_A_GROUP * self.batch_size:
                yield self._finish(group, waiting)
                group, views = [], 0
        if group:
            yield self._finish(group, waiting)

    def _loaded(self, studies: Iterable[Study]) -> Iterator[tuple[EncodedStudy, Iterable[np.ndarray]]]:
        """A batch of studies is decoded on several threads. A volume is left to stream, as it may be large."""

        def decoded(seen: EncodedStudy) -> Iterable[np.ndarray]:
            return self._squares(seen) if seen.study.is_volume else list(self._squares(seen))

        stream = map(EncodedStudy, map(self.as_read, studies))
        with ThreadPoolExecutor(min(torch.get_num_threads(), MOST_READERS)) as pool:
            while batch := list(islice(stream, self.batch_size)):
                yield from zip(batch, list(pool.map(decoded, batch)), strict=True)

    def _squares(self, seen: EncodedStudy) -> Iterator[np.ndarray]:
        try:
            for view in seen.study.load():
                seen.names.append(view.name)
                yield self.processor.image_processor.square(view.grey)
        except (ValueError, OSError) as error:
            seen.error = " ".join(str(error).split())

    def read_images(self, pixel_values: torch.Tensor) -> M3FMReading:
        return self.model.read_images(pixel_values)

    @torch.inference_mode()
    def _encode(self, waiting: list[tuple[EncodedStudy, np.ndarray]]) -> None:
        pixel_values = self.processor.image_processor.pixel_values(np.stack([square for _, square in waiting]))
        reading = self.read_images(torch.from_numpy(pixel_values))
        for row, (seen, _) in enumerate(waiting):
            seen.views.append(reading.rows(slice(row, row + 1)))
        waiting.clear()

    @torch.inference_mode()
    def _finish(self, group: list[EncodedStudy], waiting: list[tuple[EncodedStudy, np.ndarray]]) -> list[EncodedStudy]:
        if waiting:
            self._encode(waiting)
        for seen in group:
            if seen.error is None:
                merged = merge_views(M3FMReading.join(seen.views), self.model.config) if seen.views else None
                seen.reading, seen.error = (merged, None) if merged and merged.readable else (None, NOT_A_CHEST)
        return group

    @torch.inference_mode()
    def _records(self, group: list[EncodedStudy], langs: Sequence[str], with_report: bool) -> list[Record]:
        model, config = self.model, self.model.config
        reading = M3FMReading.join([seen.reading for seen in group if seen.reading is not None])
        if with_report:
            reading = model.with_report(reading)
        rows = [row for row in range(len(group)) for _ in langs]
        written = iter(write(model, self.processor, reading.rows(rows), list(langs) * len(group)) if langs else ())

        records = []
        all_states = decide(reading, config)[1]
        for row, (seen, scores, states) in enumerate(zip(group, model.scores(reading), all_states, strict=True)):
            kind = config.modalities[int(reading.modality[row])]
            drafts = {lang: next(written) for lang in langs}
            warnings, key_slices = self._views_said(seen, states)
            records.append(
                {
                    "input": seen.study.input,
                    "status": "unverified_draft",
                    "modality": kind,
                    "reports": {lang: draft.text for lang, draft in drafts.items()},
                    "findings": scores,
                    "thresholds": dict(config.thresholds.get(kind, {})),
                    "not_assessed": list(config.not_assessed.get(kind, [])),
                    "files": seen.study.files,
                    "key_slices": key_slices,
                    "model": self.name,
                    "warnings": [*seen.study.warnings, *warnings, *self._drafts_said(drafts)],
                }
            )
        return records

    def _views_said(self, seen: EncodedStudy, states: torch.Tensor) -> tuple[list[str], list[str]]:
        """Warnings about a study's views, and the names of its key slices."""
        views = M3FMReading.join(seen.views)
        usable = set(usable_views(views).tolist())
        warnings = [VOLUME_WARNING] if seen.study.is_volume else []
        if left_out := [name for index, name in enumerate(seen.names) if index not in usable]:
            warnings.append(
                f"The model could not read {len(left_out)} of {len(seen.names)} images: {name_some(left_out)}."
            )
        keys = key_views(views, states, self.model.config) if seen.study.is_volume else []
        return warnings, [seen.names[index] for index in keys]

    def _drafts_said(self, drafts: dict[str, Draft]) -> Iterator[str]:
        for lang, draft in drafts.items():
            if not draft.ended:
                yield f"The {lang} report is cut off."
            if draft.differing:
                yield f"The {lang} report disagrees with the probabilities on: {', '.join(draft.differing)}."
            if lang in self.model.config.machine_translated:
                yield f"The model learnt {lang} from machine translations, whose errors it may repeat."

    def embed_images(self, studies: Iterable[Study]) -> np.ndarray:
        """Unit vectors in the shared space, one a study; NaN for one that failed."""
        failed = np.full(self.model.config.projection_dim, np.nan, np.float32)
        readings = (seen.reading for group in self.read(studies) for seen in group)
        rows = [failed if reading is None else reading.embeds[0].float().cpu().numpy() for reading in readings]
        return np.array(rows).reshape(-1, len(failed))

    @torch.inference_mode()
    def embed_texts(self, texts: Iterable[str], lang: str | None = None) -> np.ndarray:
        """Unit vectors in the shared space, one a text. Without `lang`, each text's script decides."""
        rows, stream = [torch.empty(0, self.model.config.projection_dim)], iter(texts)
        while batch := list(islice(stream, TEXT_BATCH)):
            inputs = self.processor(text=batch, lang=lang, return_tensors="pt")
            rows.append(self.model.m3fm.get_text_features(**inputs).float().cpu())
        return torch.cat(rows).numpy()
