"""Reads an Avro file a block at a time. fastavro holds the GIL, so one thread does it all."""

import io
import json
from collections.abc import Iterator, Sequence
from typing import Any

import fastavro
import pyarrow as pa

from colstore.arrow.rows import rows_only
from colstore.errors import CorruptFileError
from colstore.formats.avro.schema import ARROW_SCHEMA, Translator
from colstore.formats.description import Description, Region, Verification
from colstore.formats.foreign import SourceFile, as_damage, project, summarize, verify_by_reading
from colstore.formats.protocols import ReadOptions, ReadRequest, Split
from colstore.io import Source
from colstore.threads import Workers
from colstore.types.conversion import convert_column
from colstore.types.storage import decode_schema

# As Python objects, records take tens of times their encoded size.
_BATCH_BYTES, _BATCH_ROWS = 1 << 20, 1 << 14
_CODECS = {"null": "none", "deflate": "zlib", "zstandard": "zstd"}


class AvroReader:
    num_rows = None

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source = source
        with as_damage("Avro"):
            blocks = self._blocks()
            self._codec, note = blocks.codec, blocks.metadata.get(ARROW_SCHEMA)
            written = json.loads(blocks.metadata["avro.schema"])
            self._record = Translator().translate(fastavro.parse_schema(written, _write_hint=False))
            self._raw = fastavro.parse_schema(self._record.raw)
        self._is_record = isinstance(written, dict) and written["type"] == "record"
        fields = self._record.type if self._is_record else [pa.field("value", self._record.type)]
        self.schema = self._stored = pa.schema(fields)
        noted = decode_schema(note.encode()) if note else None
        if noted is not None and noted.names == self.schema.names:
            self.schema = noted

    def _blocks(self) -> Any:
        return fastavro.block_reader(
            io.BufferedReader(SourceFile(self._source), _BATCH_BYTES // 16)
        )

    def splits(self) -> Sequence[Split]:
        return [Split(0, 0, self._source.size)]

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        if not len(request.fields):
            with as_damage("Avro"):
                yield from (rows_only(block.num_records) for block in self._blocks())
            return
        stored = pa.struct([self._stored.field(name) for name in request.fields.names])
        for records in self._batches():
            with as_damage("Avro"):
                batch = pa.array(records, stored)
            columns = (
                convert_column(batch.field(name), self.schema.field(name).type)
                for name in stored.names
            )
            yield project(pa.table(list(columns), stored.names), request.fields)

    def _batches(self) -> Iterator[list[Any]]:
        records, size, convert = [], 0, self._record.convert
        with as_damage("Avro"):
            for block in self._blocks():
                start = 0
                for _ in range(block.num_records):
                    record = fastavro.schemaless_reader(block.bytes_, self._raw)
                    record = convert(record) if convert else record
                    records.append(record if self._is_record else {"value": record})
                    if (
                        len(records) == _BATCH_ROWS
                        or size + block.bytes_.tell() - start > _BATCH_BYTES
                    ):
                        yield records
                        records, size, start = [], 0, block.bytes_.tell()
                size += block.bytes_.tell() - start
                if block.bytes_.read(1):
                    raise CorruptFileError(
                        f"the block at byte {block.offset:,} has more than its records"
                    )
        if records:
            yield records

    def describe(self) -> Description:
        size = self._source.size
        with as_damage("Avro"):
            regions = [
                Region("block", b.offset, b.size, {"rows": b.num_records}) for b in self._blocks()
            ]
        header = Region("header", 0, regions[0].offset if regions else size)
        rows, columns = summarize(self, size)
        compression = _CODECS.get(self._codec, self._codec)
        return Description(
            "avro", compression, rows, size, {"blocks": len(regions)}, columns, [header, *regions]
        )

    def verify(self, workers: Workers) -> Verification:
        return verify_by_reading(self, workers, "sync markers, and every record against the schema")
