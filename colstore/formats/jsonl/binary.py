"""Binary values in JSON: base64, as files have them, or hexadecimal, as `cat` prints them."""

import binascii
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow.vectors import from_buffers, offsets_of, strings_of, validity
from colstore.errors import SchemaError
from colstore.formats.jsonl.tape import Values
from colstore.formats.text import primitives
from colstore.formats.text.dialect import Dialect
from colstore.formats.text.plain import fields_of
from colstore.render.json_lines import HEXADECIMAL

SPELLING = "colstore.json.binary"
# No text is its NULL marker.
_DIALECT = replace(Dialect.of({}), null=b"\xff")
# Base64 has only the digits of hexadecimal in so many characters once in 2 ** 32 times.
_TELLING_CHARACTERS = 16
_BASE64_GROUP = 4


def is_hexadecimal(texts: pa.Array, values: Values, column: str) -> bool:
    """Whether the `values`, whose strings are `texts`, are so spelled. It is never a guess."""
    lengths = np.diff(offsets_of(texts))
    filled = np.flatnonzero(lengths)
    # A field has two quotes and a separator besides. The writer escapes base64 that looks alike.
    is_escaped = (values.fields.stops - values.fields.starts - 3 > lengths)[filled].any()
    if is_escaped or not 0 < len(filled) == pc.match_substring_regex(texts, HEXADECIMAL).true_count:
        return False
    if lengths.sum() >= _TELLING_CHARACTERS or (lengths % _BASE64_GROUP).any():
        return True
    first = int(filled[0])
    raise SchemaError(
        f"line {values.line(first):,}, column {column!r}: {str(texts[first])!r} could be base64, "
        f"or hexadecimal as `colstore cat` prints it; set {SPELLING} to base64 or hex"
    )


def from_base64(texts: pa.Array) -> pa.Array:
    # Hive's parser would take other text as its own bytes.
    if pc.match_substring_regex(texts, "^[-_+/0-9A-Za-z]*=?=?$").false_count:
        raise SchemaError("a value is not base64")
    parts = primitives.parse([(fields_of(texts), pa.binary())], _DIALECT)[0].parts
    return from_buffers(pa.binary(), len(texts), validity(texts), *parts)


def from_hexadecimal(texts: pa.Array) -> pa.Array:
    if pc.match_substring_regex(texts, "^([0-9a-fA-F]{2})*$").false_count:
        raise SchemaError("a value is not hexadecimal")
    text, offsets = strings_of(texts.fill_null(""))
    data = binascii.a2b_hex(text[offsets[0] : offsets[-1]].data)
    return from_buffers(pa.binary(), len(texts), validity(texts), (offsets - offsets[0]) // 2, data)
