"""Writes an Avro file, handing fastavro a batch of rows at a time."""

import io
import itertools

import pyarrow as pa
from fastavro.write import Writer

from colstore.arrow.rows import slices
from colstore.errors import SchemaError, located
from colstore.formats.avro.schema import ARROW_SCHEMA, as_counts, avro_type, stored_type
from colstore.formats.protocols import WriteOptions
from colstore.io import Sink
from colstore.types.conversion import convert_column
from colstore.types.storage import encode_schema, map_leaves, plain_type
from colstore.types.timestamps import check_digits, nanosecond_columns

_BLOCK_BYTES = 256 << 10
_BATCH_BYTES = 1 << 20


class AvroWriter:
    def __init__(self, sink: Sink, schema: pa.Schema, options: WriteOptions, codec: str) -> None:
        is_legacy, fields = options.compat == "legacy", []
        # Few readers know Avro's nanoseconds, so they are kept for columns that need them.
        self._coarsened = [
            name
            for name in nanosecond_columns(schema)
            if options.compat == "standard" and not options.has_nanoseconds.get(name)
        ]
        for field in schema:
            unit = "us" if field.name in self._coarsened else "ns"
            with located(f"column {field.name!r}"):
                fields.append(field.with_type(stored_type(plain_type(field.type), unit, is_legacy)))
        names = (f"record{number}" for number in itertools.count())
        self._sink, self._stored, self._out = sink, fields, io.BytesIO()
        self._writer = Writer(
            self._out,
            avro_type(pa.struct(fields), names, is_legacy),
            codec,
            _BLOCK_BYTES,
            {ARROW_SCHEMA: encode_schema(schema).decode()},
            compression_level=options.compression.level,
        )

    def write(self, table: pa.Table) -> None:
        check_digits(table, self._coarsened)
        for batch in slices(table, _BATCH_BYTES):
            columns = list(map(_values, batch.columns, self._stored))
            names = batch.column_names
            for row in zip(*columns, strict=True) if columns else [()] * len(batch):
                self._writer.write(dict(zip(names, row, strict=True)))
            self._drain()

    def _drain(self) -> None:
        self._sink.write(self._out.getvalue())
        self._out.seek(0)
        self._out.truncate()

    def close(self) -> None:
        self._writer.flush()
        self._drain()


def _values(column: pa.ChunkedArray, field: pa.Field) -> list[object]:
    with located(f"column {field.name!r}"):
        counts = map_leaves(field.type, as_counts)
        chunks = convert_column(column, field.type).cast(counts).chunks
        try:
            return [
                value for chunk in chunks for value in chunk.to_pylist(maps_as_pydicts="strict")
            ]
        except KeyError as error:
            raise SchemaError(f"an Avro map cannot hold a key twice: {error}") from None
