"""Dynamic partitioning: rows are grouped by partition and bucket, so that few files are open.

Rows that do not fit in memory wait in a spill file.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.rows import slices, take_rows
from colstore.arrow.vectors import array_of
from colstore.sort.order import stable_order
from colstore.sort.spill import Piece, Spill
from colstore.table.metadata.buckets import bucket_numbers
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.partitions import folder_names
from colstore.threads import Workers
from colstore.types.storage import convert_column, plain_type

MEMORY_BYTES = 128 << 20
_BATCH_BYTES = 16 << 20


class PartitionBucket(NamedTuple):
    folder: str
    """The partition's path below the table's folder."""
    bucket: int | None


class Router:
    """`add` rows, ask for their `groups`, take the `rows` of each, and `close` it."""

    def __init__(
        self,
        definition: Definition,
        kept: list[str],
        scratch: str | None,
        workers: Workers,
        memory: int | None,
        allows_empty_value: bool,
    ) -> None:
        """`kept` are the columns that the files hold."""
        self._definition, self._folder, self._workers = definition, scratch, workers
        self._kept, self._allows_empty_value = kept, allows_empty_value
        self._memory = min(memory or MEMORY_BYTES, MEMORY_BYTES)
        self._pending: list[pa.Table] = []
        self._pending_bytes = 0
        self._batches: dict[PartitionBucket, list[Piece | pa.Table]] = {}
        self._spill: Spill | None = None

    @property
    def has_spilled(self) -> bool:
        return self._spill is not None

    def add(self, table: pa.Table) -> None:
        """The rows are `compacted`."""
        for batch in slices(table, min(self._memory, _BATCH_BYTES)) if table.num_rows else ():
            if self._pending_bytes >= self._memory:
                self._spill = self._spill or Spill(self._folder)
                for group, rows in self._divide_pending():
                    spilled = map(self._spill.put, slices(rows, _BATCH_BYTES))
                    self._batches.setdefault(group, []).extend(spilled)
            self._pending.append(batch)
            self._pending_bytes += batch.nbytes

    def groups(self) -> list[PartitionBucket]:
        for group, rows in self._divide_pending():
            self._batches.setdefault(group, []).append(rows)
        return list(self._batches)

    def rows(self, group: PartitionBucket) -> Iterator[pa.Table]:
        """The group's rows in their order, `compacted` and with only the kept columns."""
        for batch in self._batches[group]:
            yield self._spill.get(batch) if self._spill and isinstance(batch, Piece) else batch

    def close(self) -> None:
        self._pending, self._batches = [], {}
        if self._spill is not None:
            self._spill.close()

    def _divide_pending(self) -> Iterator[tuple[PartitionBucket, pa.Table]]:
        if not self._pending:
            return
        table = pa.concat_tables(self._pending)
        self._pending, self._pending_bytes = [], 0
        definition = self._definition
        keys = [
            _number_values(table, name, self._allows_empty_value)
            for name in definition.partition_by
        ]
        codes = [numbers for numbers, _ in keys]
        if definition.bucket_by:
            columns = [table.column(name) for name in definition.bucket_by]
            codes.append(bucket_numbers(columns, definition).astype(np.uint64))
        order = stable_order(codes, table.num_rows)
        codes = [code[order] for code in codes]
        table = table.select(self._kept)
        if (order[1:] < order[:-1]).any():
            table = take_rows(table, array_of(order), self._workers)
        changes = np.flatnonzero(np.any([code[1:] != code[:-1] for code in codes], axis=0)) + 1
        for start, stop in zip([0, *changes], [*changes, len(order)], strict=True):
            folder = "/".join(names[codes[n][start]] for n, (_, names) in enumerate(keys))
            bucket = int(codes[-1][start]) if definition.bucket_by else None
            yield PartitionBucket(folder, bucket), table.slice(start, stop - start)


def _number_values(table: pa.Table, name: str, allows_empty: bool) -> tuple[Vector, list[str]]:
    """A number for each row's value in a partition column, and each number's folder."""
    column = table.column(name)
    encoded = (
        convert_column(column, plain_type(column.type)).combine_chunks().dictionary_encode("encode")
    )
    numbers = buffers.view(encoded.indices.buffers()[1], np.int32)[: len(encoded)]
    return numbers.astype(np.uint64), folder_names(
        table.schema.field(name), encoded.dictionary, allows_empty
    )
