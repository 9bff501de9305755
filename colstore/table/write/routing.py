"""Dynamic partitioning: rows are grouped by partition and bucket, so that few files are open.

Rows that do not fit in memory wait in a spill file.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.arrow.rows import slices, take_rows
from colstore.arrow.vectors import array_of, numbers_of
from colstore.sort.spill import Spill, SpillExtent
from colstore.table.metadata.buckets import bucket_numbers
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.partitions import folder_names
from colstore.threads import Workers
from colstore.types.conversion import convert_column
from colstore.types.storage import plain_type

MEMORY_BYTES = 128 << 20
_BATCH_BYTES = 16 << 20


class PartitionBucket(NamedTuple):
    folder: str
    """The partition's path below the table's folder."""
    bucket: int | None


class Router:
    """`add` rows, `finish`, take the `rows` of each group in `sizes`, and `close` it."""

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
        self._batches: dict[PartitionBucket, list[SpillExtent | pa.Table]] = {}
        self._spill: Spill | None = None
        self.sizes: Counter[PartitionBucket] = Counter()
        """About what each group takes in memory, by the average size of the rows around it."""
        self.total_bytes = 0

    def add(self, table: pa.Table) -> None:
        """The rows are `compacted`."""
        room = self._memory - self._pending_bytes
        # Slices would have to be joined again before their rows are gathered.
        most = room if table.get_total_buffer_size() <= room else min(self._memory, _BATCH_BYTES)
        for batch in slices(table, most) if table.num_rows else ():
            if self._pending_bytes >= self._memory:
                self._spill = self._spill or Spill(self._folder)
                for group, rows in self._divide_pending():
                    spilled = map(self._spill.put, slices(rows, _BATCH_BYTES))
                    self._batches.setdefault(group, []).extend(spilled)
            self._pending.append(batch)
            self._pending_bytes += (size := batch.nbytes)
            self.total_bytes += size

    def finish(self) -> None:
        for group, rows in self._divide_pending():
            self._batches.setdefault(group, []).append(rows)

    def rows(self, group: PartitionBucket) -> Iterator[pa.Table]:
        """The group's rows in their order, `compacted` and with only the kept columns."""
        for batch in self._batches[group]:
            yield (
                self._spill.get(batch) if self._spill and isinstance(batch, SpillExtent) else batch
            )

    def close(self) -> None:
        self._pending, self._batches = [], {}
        if self._spill is not None:
            self._spill.close()

    def _divide_pending(self) -> Iterator[tuple[PartitionBucket, pa.Table]]:
        if not self._pending:
            return
        table = pa.concat_tables(self._pending)
        row_bytes = self._pending_bytes / table.num_rows
        self._pending, self._pending_bytes = [], 0
        definition = self._definition
        keys = [
            _number_values(table, name, self._allows_empty_value)
            for name in definition.partition_by
        ]
        codes = [numbers for numbers, _ in keys]
        if definition.bucket_by:
            columns = [table.column(name) for name in definition.bucket_by]
            codes.append(_narrowed(bucket_numbers(columns, definition), definition.buckets or 0))
        order = np.lexsort(codes[::-1])
        table = table.select(self._kept)
        if (order[1:] < order[:-1]).any():
            codes = [code[order] for code in codes]
            table = take_rows(table, array_of(order.astype(np.int32)), self._workers)
        changes = np.flatnonzero(np.any([code[1:] != code[:-1] for code in codes], axis=0)) + 1
        starts = [0, *changes.tolist()]
        firsts = zip(*(code[starts].tolist() for code in codes), strict=True)
        for start, stop, first in zip(starts, [*starts[1:], len(order)], firsts, strict=True):
            folder = "/".join(names[n] for n, (_, names) in zip(first, keys, strict=False))
            group = PartitionBucket(folder, first[-1] if definition.bucket_by else None)
            self.sizes[group] += round((stop - start) * row_bytes)
            yield group, table.slice(start, stop - start)


def waves(
    sizes: Mapping[PartitionBucket, int], memory: int | None
) -> Iterator[list[PartitionBucket]]:
    """Runs of groups that fit in memory together, and so can be written at once.

    A group that is too large for that comes alone. Its columns keep the threads busy.
    """
    room = 2 * min(memory or MEMORY_BYTES, MEMORY_BYTES)
    wave: list[PartitionBucket] = []
    filled = 0
    for group, size in sizes.items():
        if wave and filled + size > room:
            yield wave
            wave, filled = [], 0
        wave.append(group)
        filled += size
    if wave:
        yield wave


def _number_values(table: pa.Table, name: str, allows_empty: bool) -> tuple[Vector, list[str]]:
    """A number for each row's value in a partition column, and each number's folder."""
    column = table.column(name)
    encoded = (
        convert_column(column, plain_type(column.type)).combine_chunks().dictionary_encode("encode")
    )
    folders = folder_names(table.schema.field(name), encoded.dictionary, allows_empty)
    return _narrowed(numbers_of(encoded.indices), len(folders)), folders


def _narrowed(numbers: Vector, count: int) -> Vector:
    """Numbers below `count`, in as few bits as hold them. NumPy radix sorts those of up to 16."""
    return numbers.astype(np.min_scalar_type(count))
