"""Reads an Arrow IPC file in runs of record batches, or a stream from its start."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from colstore import limits
from colstore.arrow.rows import rows_only
from colstore.errors import CorruptFileError
from colstore.formats.description import Description, Region, Verification
from colstore.formats.foreign import SourceFile, as_damage, project, summarize, verify_by_reading
from colstore.formats.ipc import FORMAT
from colstore.formats.ipc.codecs import codec_of
from colstore.formats.protocols import ReadOptions, ReadRequest, Split
from colstore.io import Source
from colstore.threads import Workers
from colstore.types.storage import check_schema, is_usable, numbered_names

_SPLIT_BYTES = 16 << 20


class IpcReader:
    num_rows = None

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source = source
        self._is_stream = bytes(source.read(0, min(source.size, len(FORMAT.magic)))) != FORMAT.magic
        with as_damage("Arrow"):
            reader = self._open([])
            stored = reader.schema
            if not is_usable(stored):
                raise CorruptFileError("the Arrow file's schema is damaged")
            self._batches = 0 if self._is_stream else reader.num_record_batches
        self._split_count = max(min(self._batches, -(-source.size // _SPLIT_BYTES)), 1)
        fields = map(pa.Field.with_name, stored, numbered_names(stored.names))
        self.schema = pa.schema(fields, stored.metadata)
        check_schema(self.schema)

    def _open(self, columns: list[int]) -> Any:
        """A reader of some columns, or else of all, for one thread."""
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=columns)
        start = pa.ipc.open_stream if self._is_stream else pa.ipc.open_file
        return start(pa.PythonFile(SourceFile(self._source), "r"), options=options)

    def splits(self) -> Sequence[Split]:
        # pyarrow does not tell where a batch lies, so each split has an even share of the bytes.
        size, count = self._source.size, self._split_count
        return [Split(number, size * number // count, size // count) for number in range(count)]

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        wanted = sorted(map(self.schema.get_field_index, request.fields.names))
        names = [self.schema.field(index).name for index in wanted]
        first, stop = (
            self._batches * n // self._split_count for n in (split.number, split.number + 1)
        )
        with as_damage("Arrow"):
            reader = self._open(wanted or [0][: len(self.schema)])
            for batch in reader if self._is_stream else map(reader.get_batch, range(first, stop)):
                # The kernels trust an array's offsets, and pyarrow reads them unchecked.
                batch.validate(full=True)
                table = (
                    project(pa.table(batch.columns, names), request.fields)
                    if names
                    else rows_only(len(batch))
                )
                step = limits.BATCH_ROWS
                yield from (
                    table.slice(start, min(step, len(batch) - start))
                    for start in range(0, len(batch), step)
                )

    def describe(self) -> Description:
        size = self._source.size
        rows, columns = summarize(self, size)
        details = (
            {"layout": "stream"}
            if self._is_stream
            else {"layout": "file", "batches": self._batches}
        )
        with as_damage("Arrow"):
            codec = codec_of(self._source, self._is_stream)
        regions = [Region("messages", 0, size)]
        return Description("arrow", codec, rows, size, details, columns, regions)

    def verify(self, workers: Workers) -> Verification:
        return verify_by_reading(self, workers, "every record batch's buffers, offsets and values")
