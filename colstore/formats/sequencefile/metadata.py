"""The header metadata in which our SequenceFiles carry their schema and properties."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from colstore.codecs import crc32
from colstore.errors import CorruptFileError, UnsupportedError
from colstore.formats.protocols import ReadOptions
from colstore.formats.text.dialect import LAYOUT_PROPERTIES, Dialect
from colstore.formats.text.encoding import ENCODING
from colstore.types.hive import column_list
from colstore.types.storage import decode_schema, encode_schema

_SCHEMA = b"colstore.arrow.schema"
_COLUMNS = b"colstore.columns"
_CHECKSUM = b"colstore.crc32"


def dialect_of(properties: Mapping[str, str]) -> Dialect:
    dialect = Dialect.of(properties)
    if dialect.header_lines or dialect.footer_lines or dialect.encoding != "utf-8":
        raise UnsupportedError(
            f"skip.header.line.count, skip.footer.line.count and {ENCODING} are only for TEXTFILE"
        )
    return dialect


def make_metadata(schema: pa.Schema, properties: Mapping[str, str]) -> dict[bytes, bytes]:
    """`colstore.columns` is for people and other programs; we read the Arrow schema."""
    metadata = {k.encode(): v.encode() for k, v in properties.items() if k in LAYOUT_PROPERTIES}
    metadata |= {_SCHEMA: encode_schema(schema), _COLUMNS: column_list(schema).encode()}
    return metadata | {_CHECKSUM: _checksum(metadata)}


def apply_metadata(options: ReadOptions, metadata: Mapping[bytes, bytes]) -> ReadOptions:
    """The options with the file's own schema and layout, if it has them."""
    if _SCHEMA not in metadata and _CHECKSUM not in metadata:
        return options
    intact = metadata.get(_CHECKSUM) == _checksum(metadata)
    if not intact or (schema := decode_schema(metadata.get(_SCHEMA, b""))) is None:
        raise CorruptFileError("the schema and properties in the header are damaged")
    stored = {k.decode(errors="replace"): v.decode(errors="replace") for k, v in metadata.items()}
    properties = {k: v for k, v in options.properties.items() if k not in LAYOUT_PROPERTIES}
    properties |= {k: v for k, v in stored.items() if k in LAYOUT_PROPERTIES}
    return replace(options, schema=schema, properties=properties)


def _checksum(metadata: Mapping[bytes, bytes]) -> bytes:
    pairs = sorted(pair for pair in metadata.items() if pair[0] != _CHECKSUM)
    return b"%08x" % crc32(b"\0".join(text for pair in pairs for text in pair))
