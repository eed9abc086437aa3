"""The one path from studies to records. The commands, the pipeline and evaluation all take it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import torch
from transformers.utils.logging import disable_progress_bar

from ..checkpoint import default_checkpoint, load
from ..decision.assessing import read_study
from ..errors import NOT_A_CHEST, REFUSALS
from ..model_outputs import M3FMReading
from ..modeling_m3fm import M3FMForReportGeneration
from ..processing.image_processing_m3fm import Prepared
from ..processing.messages import message_of
from ..processing.processing_m3fm import M3FMProcessor
from .outputs.formats import Record
from .record_making import EncodedStudy, ViewNote, error_record, make_record
from .studies.study import Study
from .writing import write

CPU_BATCH, GPU_BATCH = 8, 128
BATCHES_A_GROUP = 4  # reports are written for several batches at once, since a decoder step costs little more
TEXT_BATCH = 64
MOST_READERS = 8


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

    def draft(
        self, studies: Iterable[Study], langs: Sequence[str], with_report: bool = False, **generating: Any
    ) -> Iterator[Record]:
        """
        One record a study, in order, as they are ready. A study that fails gives `{"input", "error"}`.

        With no `langs` the records hold no report, and `with_report` takes their scores from image and report together.
        `generating` goes to the model's `generate`, as `num_beams` does.
        """
        for lang in langs:
            self.model.config.lang_token_id(lang)
        if generating.get("num_return_sequences", 1) != 1:
            raise ValueError("a record holds one report a language: call the model's generate for several")
        for group in self.read(studies):
            yield from self.records(group, langs, with_report, **generating)

    @torch.inference_mode()
    def records(
        self, group: list[EncodedStudy], langs: Sequence[str], with_report: bool = False, **generating: Any
    ) -> list[Record]:
        """The records of a group that `read` gave."""
        readings = [encoded.reading for encoded in group if encoded.reading is not None]
        if not readings:
            return [error_record(encoded, langs) for encoded in group]
        reading = M3FMReading.join(readings)
        scores = iter(self.model.scores(self.model.with_report(reading) if with_report else reading))
        drafts = iter(write(self.model, self.processor, reading, langs, generating))
        return [
            make_record(encoded, next(scores), next(drafts), self.model.config, self.name)
            if encoded.reading is not None
            else error_record(encoded, langs)
            for encoded in group
        ]

    def as_read(self, study: Study) -> Study:
        """With its lateral views, if the model reads those."""
        return (study.with_laterals or study) if self.processor.image_processor.laterals else study

    def read(self, studies: Iterable[Study]) -> Iterator[list[EncodedStudy]]:
        """Encode the studies' views in full batches, holding no more than two batches of pixels."""
        group: list[EncodedStudy] = []
        waiting: list[tuple[EncodedStudy, Prepared]] = []
        views = 0
        for encoded, squares in self._loaded(studies):
            group.append(encoded)
            for square in squares:
                waiting.append((encoded, square))
                if len(waiting) == self.batch_size:
                    self._encode(waiting)
            views += max(len(encoded.views), 1)
            if views >= BATCHES_A_GROUP * self.batch_size:
                yield self._finish(group, waiting)
                group, views = [], 0
        if group:
            yield self._finish(group, waiting)

    def _loaded(self, studies: Iterable[Study]) -> Iterator[tuple[EncodedStudy, Iterable[Prepared]]]:
        """A batch of studies is decoded on several threads. A volume is left to stream, as it may be large."""

        def decoded(encoded: EncodedStudy) -> Iterable[Prepared]:
            return self._squares(encoded) if encoded.study.is_volume else list(self._squares(encoded))

        stream = map(EncodedStudy, map(self.as_read, studies))
        with ThreadPoolExecutor(min(torch.get_num_threads(), MOST_READERS)) as pool:
            while batch := list(islice(stream, self.batch_size)):
                yield from zip(batch, list(pool.map(decoded, batch)), strict=True)

    def _squares(self, encoded: EncodedStudy) -> Iterator[Prepared]:
        try:
            for view in encoded.study.load():
                prepared = self.processor.image_processor.prepare(view)
                encoded.views.append(ViewNote.of(view, prepared))
                yield prepared
        except (ValueError, OSError) as error:
            encoded.error = message_of(error)

    def read_images(self, pixel_values: torch.Tensor, image_info: torch.Tensor) -> M3FMReading:
        return self.model.read_images(pixel_values, image_info)

    @torch.inference_mode()
    def _encode(self, waiting: list[tuple[EncodedStudy, Prepared]]) -> None:
        pixel_values = self.processor.image_processor.pixel_values(np.stack([view.square for _, view in waiting]))
        images = self.read_images(torch.from_numpy(pixel_values), torch.tensor([view.info for _, view in waiting]))
        for row, (encoded, _) in enumerate(waiting):
            encoded.images.append(images.rows(slice(row, row + 1)))
        waiting.clear()

    @torch.inference_mode()
    def _finish(self, group: list[EncodedStudy], waiting: list[tuple[EncodedStudy, Prepared]]) -> list[EncodedStudy]:
        if waiting:
            self._encode(waiting)
        for encoded in (encoded for encoded in group if encoded.error is None):
            if not encoded.images:
                encoded.error = NOT_A_CHEST
            elif (reading := read_study(M3FMReading.join(encoded.images), self.model.config)).readable:
                encoded.reading = reading
            else:
                encoded.error = REFUSALS[int(reading.refusal)]
        return group

    def embed_images(self, studies: Iterable[Study]) -> np.ndarray:
        """Unit vectors in the shared space, one a study; NaN for one that failed."""
        failed = np.full(self.model.config.projection_dim, np.nan, np.float32)
        readings = (encoded.reading for group in self.read(studies) for encoded in group)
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
