"""An ORC file: cutting rows into stripes, sharing their columns among threads, and the footer.

kernels/orc/stripe_writer.py does all that there is to do for each value, row group and stream.
"""

import itertools

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow.buffers import Vector
from colstore.arrow.sizes import plain_size
from colstore.codecs import crc32
from colstore.errors import located
from colstore.formats.orc import categories, proto
from colstore.formats.orc.footer import write_postscript
from colstore.formats.orc.proto import MAGIC
from colstore.formats.orc.tasks import cut_tasks
from colstore.formats.orc.write.plan import plan_for
from colstore.formats.protocols import WriteOptions
from colstore.io import Sink
from colstore.kernels.common.batches import Batches
from colstore.kernels.orc.stripe_writer import FileWriter, StripeWriter
from colstore.threads import SERIAL, Workers
from colstore.types.categories import Categories
from colstore.types.conversion import convert_column

# Dictionaries and runs grow when they become stored types, so that is done a few rows at a time.
_CONVERTED_ROWS, _CONVERTED_BYTES = 1 << 17, 64 << 20
# Less than this is not worth handing to another thread. A column counts for some bytes itself.
_LEAST_TASK_BYTES, _COLUMN_BYTES = 128 << 10, 1 << 10
# In a file of one row group the index only repeats the footer's statistics. It is left out where
# the average column is no larger than this, and it would be a noticeable share of the file.
_UNINDEXED_COLUMN_BYTES = 16 << 10


class OrcWriter:
    """Holds rows until they make a stripe."""

    def __init__(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> None:
        self._sink, self._workers = sink, workers
        self._plan = plan = plan_for(schema, options)
        self._settings, self._stride = plan.settings, plan.settings.stride
        self._file = FileWriter(plan, workers)
        self._categories = {at: Categories(schema.field(at).type) for at in plan.categorical}
        self._stripes: list[dict[str, int]] = []
        self._stripe_statistics: list[bytes] = []
        self._held: list[pa.Table] = []
        self._last_batches: Batches | None = None
        self._held_rows = self._held_bytes = 0
        self._offset = len(MAGIC)
        sink.write(MAGIC)

    def write(self, table: pa.Table) -> None:
        self._collect_categories(table)
        if table.schema.equals(self._plan.held_schema):
            self._hold(table)
            return
        size = max(1, plain_size(table))
        step = min(max(1, table.num_rows * _CONVERTED_BYTES // size), _CONVERTED_ROWS)
        for start in range(0, table.num_rows, step):
            rows = table.slice(start, min(step, table.num_rows - start))
            self._hold(self._converted(rows, SERIAL if size < _LEAST_TASK_BYTES else self._workers))

    def close(self) -> None:
        if self._is_tiny():
            self._stride = 0
        self._write_stripe()
        metadata = self._file.frame(b"".join(self._stripe_statistics))
        footer = proto.new(
            "Footer",
            content_length=self._offset,
            stripes=self._stripes,
            number_of_rows=sum(stripe["number_of_rows"] for stripe in self._stripes),
            row_index_stride=self._stride,
            metadata_checksum=crc32(metadata),
        )
        footer.MergeFromString(self._plan.footer(self._categories) + self._file.statistics())
        stored_footer = self._file.frame(footer.SerializeToString())
        postscript = proto.new(
            "PostScript",
            footer_length=len(stored_footer),
            compression=proto.CODECS.index(self._plan.compression.name),
            compression_block_size=self._settings.block_size,
            version=[0, 12],
            metadata_length=len(metadata),
            # Hive 2.0 to 2.2 fail on a version that they do not know (ORC-125).
            writer_version=4 if self._plan.compat == "legacy" else 6,
        )
        self._sink.write(metadata + stored_footer + write_postscript(postscript, stored_footer))

    def _is_tiny(self) -> bool:
        """Whether the held rows are the whole file, and too few for an index to pay."""
        if self._stripes or self._settings.always_indexes or any(self._plan.bloom_shape):
            return False
        most_bytes = len(self._plan.column_types) * _UNINDEXED_COLUMN_BYTES
        return 0 < self._held_rows <= self._stride and self._held_bytes <= most_bytes

    def _collect_categories(self, table: pa.Table) -> None:
        for at, collected in self._categories.items():
            collected.add(table.column(at))
        while sum(each.nbytes for each in self._categories.values()) > categories.MOST_BYTES:
            del self._categories[max(self._categories, key=lambda at: self._categories[at].nbytes)]

    def _converted(self, table: pa.Table, workers: Workers) -> pa.Table:
        schema = self._plan.held_schema
        columns, kinds = table.columns, schema.types

        def convert(at: int) -> None:
            with located(f"column {schema.field(at).name!r}"):
                columns[at] = convert_column(columns[at], kinds[at])

        workers.map(convert, [at for at, kind in enumerate(kinds) if columns[at].type != kind])
        return pa.Table.from_arrays(columns, schema=schema)

    def _hold(self, table: pa.Table) -> None:
        stripe_bytes, stripe_rows = self._settings.stripe_bytes, self._settings.stripe_rows
        start = 0
        while start < table.num_rows:
            room = stripe_bytes - self._held_bytes
            offered = min(table.num_rows - start, stripe_rows - self._held_rows)
            rows = table if offered == table.num_rows else table.slice(start, offered)
            # Rows differ in size, so a share of them is only a guess at a share of the bytes.
            while True:
                batches = Batches(rows)
                size = sum(batches.leaf_sizes)
                if size <= room + stripe_bytes // 8 or len(rows) == 1:
                    break
                rows = rows.slice(0, max(1, len(rows) * room // size))
            if self._held_bytes + size > limits.VALUE_BYTES:
                self._write_stripe()
            self._held.append(rows)
            self._last_batches = batches
            self._held_rows += len(rows)
            self._held_bytes += size
            start += len(rows)
            if len(rows) < offered or size >= room or self._held_rows == stripe_rows:
                self._write_stripe()

    def _write_stripe(self) -> None:
        if (batches := self._last_batches) is None:
            return
        if len(self._held) > 1:
            batches = Batches(pa.concat_tables(self._held))
        self._held, self._last_batches, self._held_rows, self._held_bytes = [], None, 0, 0
        stripe = self._encode(batches)
        index_length, data_length = stripe.write(self._sink.write)
        footer = self._file.frame(stripe.footer(self._plan.writer_zone.encode()))
        self._sink.write(footer)
        self._stripes.append(
            {
                "offset": self._offset,
                "index_length": index_length,
                "data_length": data_length,
                "footer_length": len(footer),
                "number_of_rows": batches.num_rows,
                "footer_checksum": crc32(footer),
            }
        )
        self._stripe_statistics.append(stripe.statistics())
        self._offset += index_length + data_length + len(footer)

    def _encode(self, batches: Batches) -> StripeWriter:
        stripe, firsts = StripeWriter(self._file, batches, self._stride), self._plan.firsts
        sizes, threads = batches.leaf_sizes, self._workers.threads
        if threads == 1 or sum(sizes) + _COLUMN_BYTES * len(sizes) < 2 * _LEAST_TASK_BYTES:
            stripe.encode(np.arange(len(firsts)))
            return stripe
        costs = np.add.reduceat(np.array(sizes) + _COLUMN_BYTES, self._plan.first_leaves)
        tasks = cut_tasks(costs, threads, _LEAST_TASK_BYTES)

        ended = itertools.count(1)

        def encode(numbers: Vector) -> None:
            stripe.encode(numbers)
            if len(tasks) - next(ended) < threads:
                stripe.share_chunks()

        if len(tasks) < threads:
            stripe.share_chunks()
        self._workers.map(encode, tasks)
        return stripe
