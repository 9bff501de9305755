"""Normalized keys: any key as 64-bit words, which is all that the hashing kernels see.

Equal keys have equal words: all NaNs are one value, -0.0 is 0.0, and NULL equals NULL.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.gather import gather
from colstore.arrow.vectors import (
    array_of,
    canonical_doubles,
    list_parts,
    mask_of,
    numbers_of,
    ordered_integers,
    strings_of,
    values_of,
)
from colstore.exec.batches import valid_rows
from colstore.kernels.exec import aggregate, hash_rows

Words: TypeAlias = list[Vector | None]
"""Columns of uint64 words. The first is always there; a later one may be None for all zeros."""

# No narrow integer, canonical double, string word or id has this value.
NULL_WORD = np.uint64(0x7FFF_FFFF_FFFF_FFFE)
_ODD = np.uint64(0x9E37_79B9_7F4A_7C15)


def is_bytes(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_binary(kind))


def with_nulls(words: Vector, column: pa.Array) -> Vector:
    """The words of a type that has one to spare for NULL."""
    valid = valid_rows([column])
    return words if valid is None else np.where(valid, words, NULL_WORD)


def fixed_words(column: pa.Array) -> Words:
    """The words of a column of fixed width. How many there are depends on its type alone."""
    kind = column.type
    if pa.types.is_null(kind):
        return [np.full(len(column), NULL_WORD)]
    if pa.types.is_floating(kind):
        return [with_nulls(canonical_doubles(column).view(np.uint64), column)]
    if pa.types.is_boolean(kind) or kind.byte_width in (1, 2, 4):
        is_bit = pa.types.is_boolean(kind)
        words = buffers.empty(len(column), np.int64)
        words[:] = mask_of(column) if is_bit else numbers_of(column)
        return [with_nulls(words.view(np.uint64), column)]
    parts = _wide_parts(column)
    valid = valid_rows([column])
    if valid is None:
        return [*parts, None]
    zeroed = [None if part is None else part * valid for part in parts]
    return [*zeroed, (~valid).astype(np.uint64)]


def _wide_parts(column: pa.Array) -> Words:
    size = column.type.byte_width
    if size == 8:
        return [values_of(column, np.uint64)]
    if size == 16:
        # The high word is stored as its difference from the low word's sign, so usually is zero.
        both, low = values_of(column, np.int64), buffers.empty(len(column), np.int64)
        fits = aggregate.narrow(both, low)
        return [low.view(np.uint64), None if fits else (both[1::2] - (low >> 63)).view(np.uint64)]
    padded = np.zeros((len(column), max(size + -size % 8, 8)), np.uint8)
    padded[:, :size] = values_of(column, np.uint8).reshape(len(column), size)
    return list(padded.view(np.uint64).T.copy())


def struct_parts(column: pa.Array) -> list[pa.Array]:
    """The columns that tell a struct's or a union's values apart."""
    if pa.types.is_struct(column.type):
        fields = [column.field(number) for number in range(column.type.num_fields)]
        if (valid := valid_rows([column])) is not None:
            # Not flatten(), which ends the process if a field is a union.
            rows = array_of(np.arange(len(column)), pa.int64(), valid)
            fields = [field.take(rows) for field in fields]
        return [column.is_valid(), *fields]
    codes = buffers.view(column.buffers()[1], np.int8)[column.offset :][: len(column)]
    places = buffers.view(column.buffers()[2], np.int32)[column.offset :][: len(column)]
    members = [
        column.field(number).take(array_of(places, pa.int32(), codes == code))
        for number, code in enumerate(column.type.type_codes)
    ]
    return [array_of(codes, pa.int8()), *members]


def expand_dictionary(entries: Vector, column: pa.Array) -> Vector:
    """Each row's word, given the word of each entry of its dictionary."""
    indices = values_of(column.indices, np.int32)
    if (valid := valid_rows([column])) is not None:
        indices = np.where(valid, indices, np.int32(len(entries)))
        entries = np.append(entries, NULL_WORD)
    return gather(entries, indices)


def digest(column: pa.Array, seed: int) -> Vector:
    """One word per row, equal for equal values in every process. Unequal values may collide, but
    not under every seed."""
    kind = column.type
    if isinstance(column, pa.DictionaryArray):
        return expand_dictionary(digest(column.dictionary, seed), column)
    if is_bytes(kind):
        words = buffers.empty(len(column), np.uint64)
        hash_rows.hash_strings(*strings_of(column), seed, words)
        return with_nulls(words, column)
    if pa.types.is_list(kind) or pa.types.is_map(kind):
        items, ends = list_parts(column)
        lengths = np.diff(ends)
        places = np.arange(len(items)) - np.repeat(ends[:-1], lengths)
        sums = np.zeros(len(items) + 1, np.uint64)
        np.cumsum(_terms(digest(items, seed), places, seed), out=sums[1:])
        return with_nulls(np.diff(sums[ends]) + lengths.astype(np.uint64), column)
    if pa.types.is_nested(kind):
        return _summed([digest(part, seed) for part in struct_parts(column)], seed)
    parts = fixed_words(column)
    # A wide type's last word only flags its NULLs.
    return (
        _summed(parts, seed) if len(parts) == 1 else with_nulls(_summed(parts[:-1], seed), column)
    )


def _summed(parts: Words, seed: int) -> Vector:
    total, *rest = parts
    assert total is not None
    for place, part in enumerate(rest):
        if part is not None:
            total = total + _terms(part, np.array([place]), seed)
    return total


def _terms(words: Vector, places: Vector, seed: int) -> Vector:
    """What words add to a digest from these places. Zero adds nothing, since another batch may
    leave such words out."""
    salts = _scrambled(_scrambled(places.astype(np.uint64)) + np.uint64(seed))
    terms: Vector = _scrambled(_scrambled(words + salts)) - _scrambled(_scrambled(salts))
    return terms


def _scrambled(words: Vector) -> Vector:
    mixed = words * _ODD
    return mixed ^ (mixed >> np.uint64(32))


def partition_ids(columns: Sequence[pa.Array], partitions: int, seed: int = 0) -> Vector:
    ids = buffers.empty(len(columns[0]), np.int32)
    hash_rows.assign([digest(column, seed) for column in columns], seed, partitions, ids)
    return ids


def ordered_words(column: pa.Array) -> Vector | None:
    """int64 values in the order of the column's, with NaN last, where 64 bits can hold them."""
    kind = column.type
    if pa.types.is_boolean(kind):
        return mask_of(column).astype(np.int64)
    if pa.types.is_decimal128(kind):
        low = buffers.empty(len(column), np.int64)
        return low if aggregate.narrow(values_of(column, np.int64), low) else None
    is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind)
    if is_number or (pa.types.is_temporal(kind) and kind.byte_width <= 8):
        return ordered_integers(column)
    return None
