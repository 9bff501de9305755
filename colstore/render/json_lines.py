"""Rows as JSON Lines or tab-separated text, a column at a time. The spellings are `values`'s."""

import functools
import json
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, from_buffers, list_parts, offsets_of, strings_of
from colstore.errors import SchemaError
from colstore.kernels.text.strings import format_binary
from colstore.render.values import interval_text, temporal_text
from colstore.render.variants import json_texts
from colstore.types.conversion import convert_column
from colstore.types.storage import plain_type
from colstore.types.units import FRACTION_DIGITS
from colstore.types.variants import is_variant

Texts: TypeAlias = pa.Array
"""One large_string per value. A null stands for NULL."""

HEXADECIMAL = "^([0-9a-f]{2})+$"

_TEXT = pa.large_string()
# What JSON must escape, and what else a terminal acts on: DEL, C1, separators, text direction.
_ACTING = [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {"\\": "\\\\", '"': '\\"'} | {
    chr(code): json.dumps(chr(code))[1:-1].replace("\x7f", "\\u007f") for code in _ACTING
}
_HARMLESS_BYTES = bytes(set(range(256)) - {character.encode()[0] for character in _ESCAPES})


def json_lines(batch: pa.RecordBatch, for_file: bool = False) -> memoryview:
    """One JSON object per row, each with its line end, as UTF-8.

    `for_file` follows Hive and Spark: decimals are numbers, maps objects, and binary base64.
    """
    if not batch.num_columns:
        return memoryview(b"{}\n" * batch.num_rows)
    return _bytes(_objects(list(batch.schema), [_plain(c) for c in batch.columns], for_file, "\n"))


def tab_separated(batch: pa.RecordBatch) -> memoryview:
    """One line per row. Strings are bare, with JSON's escapes for tabs and other controls."""
    texts = [
        json_texts(_plain(column)) if is_variant(field) else _bare(_plain(column))
        for field, column in zip(batch.schema, batch.columns, strict=True)
    ]
    parts = [part for text in texts for part in ("\t", text)]
    return _bytes(_join(*parts[1:], "\n", null="NULL"))


def _plain(array: pa.Array) -> pa.Array:
    converted = convert_column(array, plain_type(array.type))
    return converted.combine_chunks() if isinstance(converted, pa.ChunkedArray) else converted


def _member(field: pa.Field, array: pa.Array, for_file: bool) -> Texts:
    return json_texts(array) if is_variant(field) else _json(array, for_file)


def _json(array: pa.Array, for_file: bool = False) -> Texts:
    kind = array.type
    if pa.types.is_floating(kind):
        return _floats(array, quote='"')
    if pa.types.is_nested(kind) or pa.types.is_integer(kind) or kind in (pa.bool_(), pa.null()):
        return _bare(array, for_file)
    if for_file and pa.types.is_decimal(kind):
        return _decimals(array)
    return _join('"', _escaped(array, '"') if kind == pa.string() else _bare(array, for_file), '"')


def _bare(array: pa.Array, for_file: bool = False) -> Texts:
    kind = array.type
    if kind == pa.string():
        return _escaped(array, quote="")
    if pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return _base64(array.cast(pa.binary())) if for_file else _hex(array.cast(pa.large_binary()))
    if pa.types.is_floating(kind):
        return _floats(array, quote="")
    if pa.types.is_decimal(kind):
        return _decimals(array)
    if pa.types.is_temporal(kind):
        return _checked_years(_temporals(array), kind) if for_file else _temporals(array)
    if pa.types.is_union(kind):
        return _unions(array)
    if pa.types.is_struct(kind):
        return _structs(array, for_file)
    if pa.types.is_nested(kind):
        return _lists(array, for_file)
    return array.cast(_TEXT)


@functools.lru_cache(maxsize=1024)
def _literal(text: str) -> pa.Scalar:
    # pa.scalar would load pandas.
    data = text.encode()
    return _texts(np.array([0, len(data)]), data)[0]


def _texts(offsets: Vector, data: bytes) -> Texts:
    return from_buffers(_TEXT, len(offsets) - 1, None, offsets.astype(np.int64), data)


def _bytes(texts: Texts) -> memoryview:
    offsets = offsets_of(texts, np.int64)
    return buffers.view(texts.buffers()[2])[offsets[0] : offsets[-1]].data


def _join(*parts: "str | Texts", null: str | None = None) -> Texts:
    """Each row's parts end to end. A null part is spelled `null`, or else makes the row null."""
    arguments = [_literal(part) if isinstance(part, str) else part for part in (*parts, "")]
    handling = "emit_null" if null is None else "replace"
    return pc.binary_join_element_wise(
        *arguments, null_handling=handling, null_replacement=null or ""
    )


def _with_nulls(texts: Texts, like: pa.Array) -> Texts:
    return pc.if_else(like.is_valid(), texts, pa.nulls(1, _TEXT)[0]) if like.null_count else texts


def _escaped(strings: pa.Array, quote: str) -> Texts:
    texts = strings.cast(_TEXT)
    data = bytes(_bytes(texts))
    if suspects := data.translate(None, _HARMLESS_BYTES):
        for character, escape in _ESCAPES.items():
            encoded = character.encode()
            if (quote or character != '"') and encoded[:1] in suspects and encoded in data:
                texts = pc.replace_substring(texts, character, escape)
    return texts


def _hex(array: pa.Array) -> Texts:
    offsets = offsets_of(array, np.int64)
    return _with_nulls(_texts(2 * (offsets - offsets[0]), _bytes(array).hex().encode()), array)


def _base64(array: pa.Array) -> Texts:
    data, bounds = strings_of(array)
    out = buffers.empty(int(bounds[-1] - bounds[0]) * 4 // 3 + 4 * len(array))
    offsets = buffers.empty(len(array) + 1, np.int32)
    format_binary(data, bounds, out, offsets)
    texts = _texts(offsets, out[: offsets[-1]].tobytes())
    is_like_hex = pc.match_substring_regex(texts, HEXADECIMAL)
    if alike := texts.filter(is_like_hex).to_pylist():
        # An escape means nothing to other readers, and tells ours that this is not hexadecimal.
        escaped = [f"\\u{ord(text[0]):04x}{text[1:]}" for text in alike]
        texts = pc.replace_with_mask(texts, is_like_hex, pa.array(escaped, _TEXT))
    return _with_nulls(texts, array)


def _checked_years(texts: Texts, kind: pa.DataType) -> Texts:
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        is_far = pc.not_equal(pc.find_substring(texts, "-"), len("YYYY"))
        if is_far.true_count:
            raise SchemaError(
                f"{texts.filter(is_far)[0]} would not read back from JSON, which holds only the "
                "years 0 to 9999; write ORC or Parquet"
            )
    return texts


def _floats(array: pa.Array, quote: str) -> Texts:
    if array.type == pa.float16():
        array = array.cast(pa.float32())
    texts = array.cast(_TEXT)
    # Without a point, a JSON reader would take an integer, and lose the sign of -0.
    has_mark = pc.or_(pc.match_substring(texts, "."), pc.match_substring(texts, "e"))
    texts = _join(texts, pc.if_else(has_mark, _literal(""), _literal(".0")))
    if pc.any(pc.invert(pc.is_finite(array))).as_py():
        for arrows, ours in (("nan", "NaN"), ("inf", "Infinity"), ("-inf", "-Infinity")):
            is_it = pc.equal(texts, _literal(f"{arrows}.0"))
            texts = pc.if_else(is_it, _literal(quote + ours + quote), texts)
    return texts


def _decimals(array: pa.Array) -> Texts:
    scale = array.type.scale
    if 0 <= scale <= 6:
        return array.cast(_TEXT)
    # Arrow would give small values an exponent.
    whole = pa.decimal128 if array.type.bit_width == 128 else pa.decimal256
    unscaled = array.view(whole(array.type.precision, 0)).cast(_TEXT)
    if scale < 0:
        return pc.if_else(
            pc.equal(unscaled, _literal("0")), unscaled, _join(unscaled, "0" * -scale)
        )
    digits = pc.ascii_lpad(pc.ascii_ltrim(unscaled, "-"), scale + 1, "0")
    sign = pc.if_else(pc.starts_with(unscaled, "-"), _literal("-"), _literal(""))
    return _join(sign, pc.binary_replace_slice(digits, -scale, -scale, "."))


def _temporals(array: pa.Array) -> Texts:
    kind = array.type
    if pa.types.is_interval(kind):
        return pa.array([interval_text(v.value) if v.is_valid else None for v in array], _TEXT)
    counts = array.view(pa.int64() if kind.bit_width == 64 else pa.int32())
    if pa.types.is_duration(kind):
        return _join(counts.cast(_TEXT), kind.unit)
    is_timestamp = pa.types.is_timestamp(kind)
    texts = (counts.view(pa.timestamp(kind.unit)) if is_timestamp else array).cast(_TEXT)
    if b"<" in bytes(_bytes(texts)):
        # Arrow gives "<value out of range>" beyond the year 32767.
        spelled = [None if n is None else temporal_text(n, kind) for n in counts.to_pylist()]
        return pa.array(spelled, _TEXT)
    if not pa.types.is_date(kind) and FRACTION_DIGITS[kind.unit]:
        texts = pc.ascii_rtrim(pc.ascii_rtrim(texts, "0"), ".")
    return _join(texts, "Z") if is_timestamp and kind.tz else texts


def _objects(
    fields: list[pa.Field], columns: list[pa.Array], for_file: bool, end: str = ""
) -> Texts:
    parts: list[str | Texts] = []
    for field, column in zip(fields, columns, strict=True):
        key = "".join(_ESCAPES.get(character, character) for character in field.name)
        parts += [f'{"," if parts else "{"}"{key}":', _member(field, column, for_file)]
    return _join(*parts, "}" + end, null="null")


def _structs(array: pa.Array, for_file: bool) -> Texts:
    if not array.type.num_fields:
        return _with_nulls(pa.repeat(_literal("{}"), len(array)), array)
    # Not `flatten`, which ends the process on a union in a NULL struct.
    members = [array.field(index) for index in range(array.type.num_fields)]
    return _with_nulls(_objects(list(array.type), members, for_file), array)


def _lists(array: pa.Array, for_file: bool) -> Texts:
    items, offsets = list_parts(array)
    opening, closing = "[", "]"
    if not pa.types.is_map(array.type):
        texts = pc.coalesce(_member(array.type.value_field, items, for_file), _literal("null"))
    elif for_file and not pa.types.is_nested(array.type.key_type):
        keys = items.field(0)
        names = _escaped(keys, '"') if keys.type == pa.string() else _bare(keys, for_file)
        values = _member(array.type.item_field, items.field(1), for_file)
        texts = _join('"', names, '":', values, null="null")
        opening, closing = "{", "}"
    else:  # Pairs, since a key may be of any type, and may repeat.
        keys, values = (_member(items.type.field(n), items.field(n), for_file) for n in (0, 1))
        texts = _join("[", keys, ",", values, "]", null="null")
    lists = from_buffers(pa.list_(_TEXT), len(array), None, offsets, children=[texts])
    return _with_nulls(_join(opening, pc.binary_join(lists, _literal(",")), closing), array)


def _unions(array: pa.Array) -> Texts:
    # Taking every row gives an array with no offset, whose members hold only what it uses.
    array = array.take(array_of(np.arange(len(array))))
    tags = buffers.view(array.buffers()[1], np.int8)[: len(array)]
    dense = array.type.mode == "dense"
    places = buffers.view(array.buffers()[2], np.int32) if dense else np.arange(len(array))
    members: list[Texts] = []
    starts = np.zeros(128, np.int64)
    for index, tag in enumerate(array.type.type_codes):
        starts[tag] = sum(map(len, members))
        members.append(_join(f'{{"tag":{tag},"value":', _json(array.field(index)), "}"))
    return pa.concat_arrays(members).take(array_of(starts[tags] + places[: len(array)]))
