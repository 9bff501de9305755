"""Writes CSV: a header, then values unchanged, with strings quoted."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, types

from colstore.arrow.buffers import Bytes
from colstore.codecs.hadoop import compress_block
from colstore.errors import SchemaError, UnsupportedError, located
from colstore.formats.csv import options as keys
from colstore.formats.csv.columns import own_names
from colstore.formats.csv.inference import Evidence
from colstore.formats.csv.layout import SAMPLE_BYTES, find_layout
from colstore.formats.csv.reader import TOTALS, check_flat
from colstore.formats.protocols import Sidecar, WriteOptions
from colstore.formats.text.encoding import ENCODING
from colstore.io import Sink
from colstore.threads import Workers
from colstore.types.storage import convert_column, plain_type

_BLOCK_BYTES = 4 << 20


class CsvWriter:
    """It asks for a definition file only where a reader would not find the same values."""

    def __init__(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> None:
        if not len(schema):
            raise SchemaError("CSV cannot hold a table with no columns")
        settings = keys.parse_options(options.properties)
        for key, written in keys.READING_ONLY.items():
            if options.properties.get(key, written[0]).lower() not in written:
                raise UnsupportedError(
                    f"{key} is for reading; CSV is written in one spelling, as UTF-8"
                )
        self._sink, self._schema, self._workers = sink, schema, workers
        self._compression = options.compression
        self._separator = settings.separator or ","
        if self._separator.isalnum() or self._separator in " +-.:":
            raise UnsupportedError(
                f"{self._separator!r} occurs in numbers or dates; choose another {keys.SEPARATOR}"
            )
        self._header = settings.header_rows != 0
        self._printed = pa.schema([(f.name, _printed_type(check_flat(f))) for f in schema])
        self._evidence = {f.name: Evidence() for f in self._printed if f.type == pa.string()}
        self._needs_definition = not self._header or not all(map(_is_inferred, schema.types))
        self._start = self._end = b""
        self._emit(self._encode(self._printed.empty_table(), self._header))

    def write(self, table: pa.Table) -> None:
        columns = []
        for column, field in zip(table.columns, self._printed, strict=True):
            with located(f"column {field.name!r}"):
                columns.append(convert_column(column, field.type))
        table = pa.Table.from_arrays(columns, schema=self._printed)
        self._needs_definition = self._needs_definition or self._would_be_misread(table)
        rows = max(1, len(table) * _BLOCK_BYTES // max(table.nbytes, 1))
        blocks = (table.slice(start, rows) for start in range(0, len(table), rows))
        for encoded in self._workers.stream(self._encode, blocks):
            self._emit(encoded)

    def _encode(self, table: pa.Table, header: bool = False) -> tuple[memoryview, Bytes]:
        out = pa.BufferOutputStream()
        csv.write_csv(
            table, out, csv.WriteOptions(include_header=header, delimiter=self._separator)
        )
        text = memoryview(out.getvalue()).cast("B")
        return text, compress_block(text, self._compression) if len(text) else b""

    def _emit(self, encoded: tuple[memoryview, Bytes]) -> None:
        text, stored = encoded
        self._start += text[: SAMPLE_BYTES - len(self._start)]
        self._end = bytes(text[-4096:-1])
        self._sink.write(stored)

    def _would_be_misread(self, table: pa.Table) -> bool:
        for name, evidence in self._evidence.items():
            for chunk in table[name].chunks:
                evidence.add(chunk)
        floats = (column for column in table.columns if types.is_floating(column.type))
        if any(_has_special(chunk) for column in floats for chunk in column.chunks):
            return True
        if not all(column.null_count for column in table.columns):
            return False
        empty = table.columns[0].is_null()
        for column in table.columns[1:]:
            empty = pc.and_(empty, column.is_null())
        return bool(pc.any(empty).as_py())

    def _layout_is_found(self) -> bool:
        try:
            layout = find_layout(self._start.decode(errors="ignore"), keys.parse_options({}), None)
        except SchemaError:
            return False
        return (
            own_names(layout) == self._schema.names
            and (layout.separator == self._separator or layout.width == 1)
            and not TOTALS.match(self._end.rpartition(b"\n")[2].decode(errors="ignore"))
        )

    def close(self) -> Sidecar | None:
        text_stays_text = all(e.only_text or not e.any_value for e in self._evidence.values())
        # Between semicolons, 1.234 could be a thousand.
        plain = self._separator in ",\t" and not self._needs_definition
        if plain and text_stays_text and self._layout_is_found():
            return None
        properties = {
            keys.SEPARATOR: self._separator,
            ENCODING: "utf-8",
            keys.TITLE_LINES: "0",
            keys.FOOTER_LINES: "0",
            keys.HEADER_ROWS: str(int(self._header)),
            keys.DECIMAL_MARK: ".",
            keys.DATE_ORDER: "text",
            keys.EMPTY_ROWS: "keep",
        }
        return Sidecar(self._schema, properties)


def _has_special(floats: pa.Array) -> bool:
    """NaN and infinities alone would read as text, and -0 as an integer."""
    values = floats.drop_null().to_numpy()
    return bool((~np.isfinite(values) | (np.signbit(values) & (values == 0))).any())


def _printed_type(kind: pa.DataType) -> pa.DataType:
    kind = plain_type(kind)
    if types.is_timestamp(kind) and kind.tz:  # An offset is printed in whole minutes only.
        return pa.timestamp(kind.unit, "UTC")
    if types.is_float16(kind):
        return pa.float32()
    return pa.string() if types.is_binary(kind) or types.is_fixed_size_binary(kind) else kind


def _is_inferred(kind: pa.DataType) -> bool:
    """Whether a reader gets these values back with no schema, if perhaps in a wider type."""
    kind = plain_type(kind)
    if types.is_integer(kind):
        return bool(kind != pa.uint64())
    return types.is_timestamp(kind) or kind in (
        pa.bool_(),
        pa.float64(),
        pa.string(),
        pa.date32(),
        pa.null(),
    )
