"""What the writers of text share: encoding and compressing batches in parallel."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing

import pyarrow as pa

from colstore.arrow.buffers import Bytes
from colstore.arrow.rows import retyped
from colstore.arrow.sizes import plain_size
from colstore.formats.text.encode import RowEncoder
from colstore.formats.text.primitives import Cells
from colstore.io import Sink
from colstore.threads import Workers
from colstore.types.storage import hive_field

BATCH_BYTES = 2 << 20
_BATCH_BYTES_PER_COLUMN = 4 << 10
# Dictionaries and runs hide how large their rows are, until they are expanded.
_BATCH_ROWS = 1 << 16


def text_batches(table: pa.Table) -> Iterator[pa.Table]:
    """Slices large enough to outweigh the Python calls that each column costs."""
    size = max(plain_size(table), len(table) * table.num_columns, 1)
    most = max(BATCH_BYTES, 4 * _BATCH_BYTES_PER_COLUMN * table.num_columns)
    rows = max(len(table) * most // size, 1)
    return (table.slice(start, rows) for start in range(0, len(table), rows))


class BatchWriter(ABC):
    """Gathers small tables and cuts up large ones, and writes what `_pack` makes, in order."""

    def __init__(
        self, sink: Sink, schema: pa.Schema, encoder: RowEncoder, workers: Workers
    ) -> None:
        self._sink, self._encoder, self._workers = sink, encoder, workers
        self._stored = pa.schema([hive_field(field) for field in schema])
        self._batch_bytes = min(max(BATCH_BYTES, len(schema) * _BATCH_BYTES_PER_COLUMN), 64 << 20)
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0
        self.rows = 0

    @abstractmethod
    def _pack(self, rows: Cells, first_row: int) -> Bytes:
        """The stored form of some rows, which follow `first_row` others. It runs on any thread."""

    def write(self, table: pa.Table) -> None:
        if table.num_rows:
            self._waiting.append(table)
            # Each table has a cost of its own, which a stream of single rows must not pile up.
            self._waiting_bytes += table.nbytes + 256 * table.num_columns
        if self._waiting_bytes >= self._batch_bytes:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        table, size = pa.concat_tables(self._waiting), self._waiting_bytes
        self._waiting, self._waiting_bytes = [], 0
        count = max(-(-size // self._batch_bytes), -(-table.num_rows // _BATCH_ROWS))
        step = -(-table.num_rows // count)
        batches = (
            (table.slice(start, step), self.rows + start)
            for start in range(0, table.num_rows, step)
        )
        ahead = 2 * self._workers.threads
        with closing(self._workers.stream(self._encode, batches, ahead)) as results:
            for packed in results:
                for chunk in packed:
                    self._sink.write(chunk)
        self.rows += table.num_rows

    def _encode(self, batch: tuple[pa.Table, int]) -> list[Bytes]:
        table, first_row = batch
        return [
            self._pack(self._encoder.encode(part, row), row)
            for part, row in self._bounded(retyped(table, self._stored), first_row)
        ]

    def _bounded(self, table: pa.Table, first_row: int) -> Iterator[tuple[pa.Table, int]]:
        """Halve a batch whose rows are far larger than the average."""
        if table.num_rows == 1 or table.nbytes <= 8 * self._batch_bytes:
            yield table, first_row
        else:
            half = table.num_rows // 2
            yield from self._bounded(table.slice(0, half), first_row)
            yield from self._bounded(table.slice(half), first_row + half)
