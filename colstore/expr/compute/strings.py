"""String functions. Positions and lengths count characters, and begin at 1."""

import base64
import contextlib
import hashlib
import re
import zlib
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore import limits
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, strings_of, with_values
from colstore.expr.compute.values import Value, as_array, each_distinct, integers, null_unless


def length(values: pa.Array) -> pa.Array:
    """Characters in a string, or bytes in a binary value."""
    return pc.binary_length(values) if _is_bytewise(values) else pc.utf8_length(values)


def recase(
    of_ascii: Callable[[pa.Array], pa.Array], of_text: Callable[[str], str], values: pa.Array
) -> pa.Array:
    # Beyond ASCII, Arrow maps one character to one, but Java and Python make "SS" of "ß".
    return of_ascii(values) if _is_bytewise(values) else each_distinct(values, of_text, values.type)


def initcap(values: pa.Array) -> pa.Array:
    def capitalize(text: str) -> str:
        return re.sub(r"\S+", lambda word: word[0].capitalize(), text)

    return each_distinct(values, capitalize, pa.string())


def substr(values: pa.Array, position: int, size: int = limits.VALUE_BYTES) -> pa.Array:
    """From `position`, which counts from the end if negative; "" if there is no such place."""
    if position < 0:
        tails = _slice(values, position, limits.VALUE_BYTES)
        empty = pa.scalar("", values.type)
        values = pc.if_else(pc.less(length(tails), -position), empty, tails)
    start = max(position - 1, 0)
    return _slice(values, start, start + max(size, 0))


def pad(on_left: bool, values: pa.Array, size: int, filler: str) -> pa.Array:
    """Exactly `size` characters: cut, or filled out on one side."""
    if size < 0 or not filler:
        return pa.nulls(len(values), pa.string())
    _check_size(size * len(values))
    cut = _slice(values, 0, size)
    missing = pc.subtract(size, length(cut))
    whole, rest = np.divmod(integers(missing), len(filler))
    heads = pa.array([filler[:count] for count in range(rest.max() + 1)]).take(rest)
    parts = [pc.binary_repeat(filler, whole), heads]
    return pc.binary_join_element_wise(*([*parts, cut] if on_left else [cut, *parts]), "")


def repeat(values: pa.Array, times: pa.Array) -> pa.Array:
    counts = np.maximum(integers(times), 0)
    _check_size(int(np.dot(counts, integers(pc.binary_length(values)).astype(np.float64))))
    return null_unless(pc.binary_repeat(values, counts), pc.is_valid(times))


def space(times: pa.Array) -> pa.Array:
    return repeat(pa.repeat(" ", len(times)), times)


def concat(*parts: Value) -> pa.Array:
    return pc.binary_join_element_wise(*parts, pa.scalar("", parts[0].type))


def concat_ws(separator: pa.Array, *parts: pa.Array) -> pa.Array:
    """Join strings and arrays of strings, leaving out NULL arguments."""
    joined = pa.nulls(len(separator), pa.string())
    for part in parts:
        if pa.types.is_list(part.type):
            spelled = with_values(part, pa.list_(pa.string()), part.values.fill_null("null"))
            part = pc.binary_join(spelled, separator)
        joined = pc.coalesce(pc.binary_join_element_wise(joined, part, separator), joined, part)
    return null_unless(joined.fill_null(""), pc.is_valid(separator))


def instr(values: Value, sought: Value) -> pa.Array:
    """Where `sought` first occurs, or 0."""
    if isinstance(sought, pa.Scalar) and _is_bytewise(values):
        return pc.add(pc.find_substring(values, sought.as_py()), pa.scalar(1, pa.int32()))
    return locate(sought, values)


def locate(sought: Value, values: Value, start: int = 1) -> pa.Array:
    """Where `sought` first occurs at or after `start`, or 0."""
    found = np.strings.find(_numpy_strings(values), _numpy_strings(sought), max(start - 1, 0)) + 1
    return array_of((found * (start > 0)).astype(np.int32), pa.int32(), values, sought)


def replace(values: Value, old: Value, new: Value) -> pa.Array:
    if isinstance(old, pa.Scalar) and isinstance(new, pa.Scalar) and old.as_py():
        return pc.replace_substring(values, old.as_py(), new.as_py())
    texts = np.strings.replace(*map(_numpy_strings, (values, old, new)))
    known = array_of(np.ones(len(texts), np.bool_), pa.bool_(), values, old, new)
    return null_unless(pa.array(texts.tolist(), pa.string()), known)


def translate(values: pa.Array, old: str, new: str) -> pa.Array:
    """Change each character of `old` to the one of `new` at its place, or drop it."""
    table = {ord(character): new[at : at + 1] for at, character in reversed(list(enumerate(old)))}
    return each_distinct(values, lambda text: text.translate(table), pa.string())


def substring_index(values: pa.Array, separator: str, count: int) -> pa.Array:
    """The first `count` parts between separators, or the last if it is negative."""
    if not separator or not count:
        return _slice(values, 0, 0)
    if count < 0:
        return each_distinct(
            values, lambda s: separator.join(s.split(separator)[count:]), values.type
        )
    parts = pc.split_pattern(values, separator, max_splits=count)
    return pc.binary_join(pc.list_slice(parts, 0, count), separator)


def first_byte(values: pa.Array) -> pa.Array:
    """`ascii`: the first byte, signed as in Java, or 0."""
    data, offsets = strings_of(values)
    filled = np.diff(offsets) > 0
    codes = np.zeros(len(values), np.int32)
    codes[filled] = data[offsets[:-1][filled]].view(np.int8)
    return array_of(codes, pa.int32(), values)


def digest(algorithm: str, values: pa.Array) -> pa.Array:
    return each_distinct(values, lambda data: hashlib.new(algorithm, data).hexdigest(), pa.string())


def sha2(values: pa.Array, bits: int) -> pa.Array:
    if bits not in (0, 224, 256, 384, 512):
        return pa.nulls(len(values), pa.string())
    return digest(f"sha{bits or 256}", values)


def crc32(values: pa.Array) -> pa.Array:
    return each_distinct(values, zlib.crc32, pa.int64())


def to_base64(values: pa.Array) -> pa.Array:
    return each_distinct(values, base64.b64encode, pa.string())


def to_hex(values: pa.Array) -> pa.Array:
    if pa.types.is_integer(values.type):
        return each_distinct(values, lambda number: f"{number % 2**64:X}", pa.string())
    return each_distinct(values, lambda data: data.hex().upper(), pa.string())


def from_hex(values: pa.Array) -> pa.Array:
    def read(text: str) -> bytes | None:
        with contextlib.suppress(ValueError):
            return base64.b16decode("0" * (len(text) % 2) + text, casefold=True)
        return None

    return each_distinct(values, read, pa.binary())


def _is_bytewise(values: pa.Array) -> bool:
    """Whether each character is one byte."""
    data, offsets = strings_of(values)
    return bool(
        pa.types.is_binary(values.type) or data[offsets[0] : offsets[-1]].max(initial=0) < 0x80
    )


def _slice(values: pa.Array, start: int, stop: int) -> pa.Array:
    # Arrow sizes its output by the distance from start to stop.
    stop = min(stop, int(np.diff(strings_of(values)[1]).max(initial=0)))
    if _is_bytewise(values):
        return pc.binary_slice(values.view(pa.binary()), start, stop).view(values.type)
    return pc.utf8_slice_codeunits(values, start, stop)


def _numpy_strings(value: Value) -> Vector:
    return np.array(as_array(value).fill_null("").to_pylist(), np.dtypes.StringDType())


def _check_size(size: int) -> None:
    limits.check("the size of one batch of strings, in bytes,", size, limits.VALUE_BYTES)
