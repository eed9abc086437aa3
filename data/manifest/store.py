"""Hold a manifest's records in a memory-mapped file that has no name, so that no copy outlives the process."""

import mmap
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

import pyarrow as pa
from datasets import Dataset

from ...processing.catalogue import NO_FINDING, Catalogue, built_in, implied
from .cells import BOX_SIDES
from .tables import Cells

BATCH = 4096
NAMES = pa.list_(pa.string())
TYPES = {
    "row": pa.int64(),
    "images": NAMES,
    "labels": NAMES,
    "absent": NAMES,
    "typed_labels": NAMES,
    "boxes": pa.list_(pa.struct([("label", pa.string()), *((side, pa.float64()) for side in BOX_SIDES)])),
    **dict.fromkeys(("modality", "view", "patient", "split", "sex"), pa.string()),
    "age": pa.float64(),
}


def to_dataset(records: Iterable[Cells], catalogue: Catalogue | None = None) -> Dataset:
    """Store records, of which there must be one at least.

    A labelled record with no `absent` key lacks every label that another record lists, unless it lists or implies it.
    """
    known = catalogue or built_in()
    seen: set[str] = set()

    def batches() -> Iterator[pa.Table]:
        stream = iter(records)
        while batch := list(islice(stream, BATCH)):
            for record in batch:
                labels = record.get("labels") or []
                seen.update(labels)
                record["absent"] = record.get("absent", None if labels else [])
                record["labels"] = [label for label in labels if label != NO_FINDING]
                record.setdefault("typed_labels", [label for label in record["labels"] if label not in known])
                if NO_FINDING in labels and not record["absent"]:
                    record["absent"] = None
                record["images"], record["boxes"] = record.get("images") or [], record.get("boxes") or []
            names = dict.fromkeys([*TYPES, *(name for record in batch for name in record)])
            yield pa.Table.from_pylist(batch, pa.schema((name, TYPES.get(name, pa.string())) for name in names))

    table = spill(batches())
    if table["absent"].null_count:
        absent = spill(_implied_absent(table, sorted(seen - {NO_FINDING}), known))
        table = table.set_column(table.column_names.index("absent"), "absent", absent["absent"])
    return as_dataset(table)


def as_dataset(table: pa.Table) -> Dataset:
    return Dataset(table, fingerprint=uuid.uuid4().hex)  # without a fingerprint, it would hash a copy of the table


def _implied_absent(table: pa.Table, seen: list[str], catalogue: Catalogue) -> Iterator[pa.Table]:
    @lru_cache(maxsize=4096)
    def unlisted(*labels: str) -> list[str]:
        present = {*labels, *(general for label in labels for general in implied(label, catalogue))}
        return [name for name in seen if name not in present and not (labels and name == "abnormal")]

    for batch in table.to_batches():
        rows = zip(batch["labels"].to_pylist(), batch["absent"].to_pylist(), strict=True)
        filled = [unlisted(*labels) if absent is None else absent for labels, absent in rows]
        yield pa.table({"absent": pa.array(filled, NAMES)})


def spill(tables: Iterable[pa.Table]) -> pa.Table:
    """Join tables on disk. Each is a stream of its own, since later ones may bring new columns."""
    with tempfile.TemporaryFile() as file:
        starts = []
        for table in tables:
            starts.append(file.tell())
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)
        file.flush()
        mapped = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    parts = [pa.ipc.open_stream(mapped[start:]).read_all() for start in starts]
    return pa.concat_tables(parts, promote_options="default")
