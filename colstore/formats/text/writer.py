"""Writes TEXTFILE, each batch as a codec stream of its own."""

from codecs import BOM_UTF8

import pyarrow as pa

from colstore.arrow.buffers import Bytes
from colstore.codecs.hadoop import compress_block
from colstore.errors import SchemaError
from colstore.formats.protocols import Sidecar, WriteOptions
from colstore.formats.text.batches import BatchWriter
from colstore.formats.text.dialect import LAYOUT_PROPERTIES, Dialect
from colstore.formats.text.encode import RowEncoder
from colstore.formats.text.encoding import ENCODING
from colstore.formats.text.primitives import Cells
from colstore.io import Sink
from colstore.threads import Workers


class TextWriter(BatchWriter):
    def __init__(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> None:
        self._schema, self._compression = schema, options.compression
        self._properties = {k: v for k, v in options.properties.items() if k in LAYOUT_PROPERTIES}
        self._dialect = Dialect.of(options.properties)
        super().__init__(sink, schema, RowEncoder(schema, self._dialect, lines=True), workers)
        if self._dialect.header_lines:
            self._write_text(self._header())

    def close(self) -> Sidecar:
        self.flush()
        # Readers drop the footer's lines, which must not be rows. An empty stream has framing.
        if self._dialect.footer_lines or not (self.rows or self._dialect.header_lines):
            self._write_text(b"\n" * self._dialect.footer_lines)
        return Sidecar(self._schema, self._properties)

    def _header(self) -> bytes:
        """The columns' names on the first line, and nothing on the rest."""
        encoding = self._dialect.encoding
        names = [" ".join(name.splitlines()) for name in self._schema.names]
        line = self._dialect.separators[:1].join(name.encode(encoding, "replace") for name in names)
        return line + b"\n" * self._dialect.header_lines

    def _write_text(self, text: bytes) -> None:
        self._sink.write(compress_block(text, self._compression))

    def _pack(self, rows: Cells, first_row: int) -> Bytes:
        text: Bytes = rows.data
        if self._dialect.encoding != "utf-8":
            text = self._transcode(str(rows.data.data, "utf-8"), first_row)
        elif first_row == self._dialect.header_lines == 0 and bytes(text[:3]) == BOM_UTF8:
            # Readers drop one byte order mark, and this one is part of a value.
            text = BOM_UTF8 + bytes(text)
        return compress_block(text, self._compression)

    def _transcode(self, text: str, first_row: int) -> bytes:
        encoding = self._dialect.encoding
        encoded = text.encode(encoding, "replace")
        if (read_back := encoded.decode(encoding, "replace")) == text:
            return encoded
        at = next(
            at for at, pair in enumerate(zip(text, read_back, strict=False)) if len({*pair}) > 1
        )
        row = first_row + text.count("\n", 0, at) + 1
        raise SchemaError(
            f"row {row:,}: {encoding} cannot hold {text[at]!r}; change the property {ENCODING}"
        )
