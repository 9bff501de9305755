"""Writes CSV: a header, then values unchanged, with strings quoted. Batches go in parallel."""

from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore.arrow.buffers import Bytes
from colstore.codecs.hadoop import compress_block
from colstore.errors import CorruptFileError, SchemaError, UnsupportedError, located
from colstore.formats.csv import options as keys
from colstore.formats.csv.formatting import RecordFormatter, printed_type
from colstore.formats.csv.inference import NO_EVIDENCE
from colstore.formats.csv.reader import TOTALS, check_flat
from colstore.formats.csv.records import Column
from colstore.formats.csv.sniffer import SAMPLE_BYTES, read_start, sniff
from colstore.formats.protocols import Sidecar, WriteOptions
from colstore.formats.text.batches import text_batches
from colstore.formats.text.dialect import ESCAPE
from colstore.formats.text.encoding import ENCODING
from colstore.io import Sink
from colstore.threads import Workers
from colstore.types.conversion import convert_column
from colstore.types.storage import plain_type


class CsvWriter:
    """It asks for a definition file only where a reader would not find the same values."""

    def __init__(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> None:
        if not len(schema):
            raise SchemaError("CSV cannot hold a table with no columns")
        self._options = settings = keys.parse_options(options.properties)
        self._has_header = settings.header_rows != 0
        # Hive's tables have no header, and skip lines in its place.
        self._title_lines = 0 if self._has_header else settings.title_lines or 0
        for key, written in {
            **keys.READING_ONLY,
            keys.TITLE_LINES: (str(self._title_lines),),
        }.items():
            if options.properties.get(key, written[0]).lower() not in written:
                raise UnsupportedError(
                    f"{key} is for reading; CSV is written in one spelling, as UTF-8"
                )
        self._sink, self._schema, self._workers = sink, schema, workers
        self._compression = options.compression
        self._formatter = RecordFormatter(settings)
        self._printed = pa.schema([(f.name, printed_type(check_flat(f))) for f in schema])
        self._evidence = {f.name: NO_EVIDENCE for f in self._printed if f.type == pa.string()}
        self._needs_definition = not (
            self._has_header
            and all(map(_is_inferred, schema.types))
            # Between semicolons, 1.234 could be a thousand.
            and self._formatter.separator in ",\t"
            and (settings.quote, settings.escape or "", settings.empty_is_null) == ('"', "", True)
        )
        self._start = self._end = b""
        if self._has_header or self._title_lines:
            names = pa.table([[name] for name in schema.names], schema.names)
            header = bytes(self._formatter.format(names)) + b"\n" * (self._title_lines - 1)
            self._emit(header, compress_block(header, self._compression))

    def write(self, table: pa.Table) -> None:
        ahead = 2 * self._workers.threads
        with closing(self._workers.stream(self._encode, text_batches(table), ahead)) as done:
            for batch, text, stored in done:
                self._needs_definition = self._needs_definition or self._would_be_misread(batch)
                self._emit(text, stored)

    def _encode(self, table: pa.Table) -> tuple[pa.Table, Bytes, Bytes]:
        columns = []
        for column, field in zip(table.columns, self._printed, strict=True):
            with located(f"column {field.name!r}"):
                columns.append(convert_column(column, field.type))
        table = pa.Table.from_arrays(columns, schema=self._printed)
        text = self._formatter.format(table)
        return table, text, compress_block(text, self._compression)

    def _emit(self, text: Bytes, stored: Bytes) -> None:
        self._start += bytes(text[: SAMPLE_BYTES - len(self._start)])
        self._end = bytes(text[-4096:-1])
        self._sink.write(stored)

    def _would_be_misread(self, table: pa.Table) -> bool:
        for name, evidence in self._evidence.items():
            for chunk in () if evidence.only_text else table[name].chunks:
                evidence &= evidence.observe(Column.of_strings(chunk))
            self._evidence[name] = evidence
        floats = (column for column in table.columns if types.is_floating(column.type))
        # NaN and infinities alone would read as text.
        if any(pc.is_finite(chunk).false_count for column in floats for chunk in column.chunks):
            return True
        if not all(column.null_count for column in table.columns):
            return False
        empty = table.columns[0].is_null()
        for column in table.columns[1:]:
            empty = pc.and_(empty, column.is_null())
        return bool(pc.any(empty).as_py())

    def _is_sniffed_alike(self) -> bool:
        defaults = keys.parse_options({})
        try:
            header = sniff(read_start([self._start], defaults), defaults, None)
        except (SchemaError, CorruptFileError):
            return False
        return (
            header.names() == self._schema.names
            and (chr(header.syntax.separator) == self._formatter.separator or header.width == 1)
            and header.syntax.escape < 0
            and not TOTALS.match(self._end.rpartition(b"\n")[2].decode(errors="ignore"))
        )

    def close(self) -> Sidecar | None:
        text_stays_text = all(e.only_text or not e.any_value for e in self._evidence.values())
        if not self._needs_definition and text_stays_text and self._is_sniffed_alike():
            return None
        properties = {
            keys.SEPARATOR: self._formatter.separator,
            ENCODING: "utf-8",
            keys.TITLE_LINES: str(self._title_lines),
            keys.FOOTER_LINES: "0",
            keys.HEADER_ROWS: str(int(self._has_header)),
            keys.DECIMAL_MARK: ".",
            keys.DATE_ORDER: "text",
            keys.EMPTY_ROWS: "keep",
        }
        if self._options.quote != '"':
            properties[keys.QUOTE] = self._options.quote or "none"
        if self._options.escape:
            properties[ESCAPE] = self._options.escape
        if not self._options.empty_is_null:
            properties[keys.EMPTY_FIELDS] = "text"
        return Sidecar(self._schema, properties)


def _is_inferred(kind: pa.DataType) -> bool:
    """Whether a reader gets these values back with no schema, if perhaps in a wider type."""
    kind = plain_type(kind)
    if types.is_integer(kind):
        return bool(kind != pa.uint64())
    inferred = pa.bool_(), pa.float64(), pa.string(), pa.date32(), pa.null()
    return types.is_timestamp(kind) or kind in inferred
