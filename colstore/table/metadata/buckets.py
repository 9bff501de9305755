"""Hive's buckets: which one a row belongs to, and what their files are called."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import (
    numbers_of,
)
from colstore.errors import ColstoreError, UnsupportedError
from colstore.expr.tree import Expr
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import Listing
from colstore.types.hive import char_type, type_name
from colstore.types.storage import plain_type

# Hive's file names have six digits.
MOST_BUCKETS = 1_000_000
_FILE_NAME = re.compile(r"([0-9]{6})_[0-9]+(?:_copy_([0-9]+))?(\..*)?")
_MOST_PROBES = 100_000
_TELLING_KEYS = 32


def file_name(bucket: int, copy: int) -> str:
    return f"{bucket:06}_0" + (f"_copy_{copy}" if copy else "")


def bucket_of_file(name: str) -> int | None:
    match = _FILE_NAME.fullmatch(name)
    return int(match[1]) if match else None


def copy_of_file(name: str) -> int | None:
    match = _FILE_NAME.fullmatch(name)
    return int(match[2] or 0) if match else None


def with_buckets_of(table: Definition, model: Definition | None) -> Definition:
    """The table with another's buckets, or with none."""
    model = model or Definition(table.schema)
    return replace(
        table,
        bucket_by=model.bucket_by,
        buckets=model.buckets,
        bucketing_version=model.bucketing_version,
    )


def bucket_numbers(keys: Sequence[pa.Array | pa.ChunkedArray], definition: Definition) -> Vector:
    """Each row's bucket, given the columns of the table's bucket key."""
    return (hashes(keys, definition) & 0x7FFFFFFF) % (definition.buckets or 1)


def hashes(keys: Sequence[pa.Array | pa.ChunkedArray], definition: Definition) -> Vector:
    from colstore.expr.hive_hash import hive_hash

    fields = [definition.schema.field(name) for name in definition.bucket_by]
    return numbers_of(hive_hash(keys, definition.bucketing_version, fields))


def check_key(definition: Definition) -> None:
    """Refuse a key whose hash is not known to be Hive's."""
    kinds = [definition.schema.field(name).type for name in definition.bucket_by]
    bucket_numbers([pa.nulls(0, kind) for kind in kinds], definition)


def is_bucketed(listing: Listing, table: Definition, stored: Definition) -> bool:
    """Whether the files' names tell their buckets, for keys in the types that are being read."""
    if not (table.bucket_by and stored.bucket_by):
        return False
    for name in table.bucket_by:
        if name not in table.schema.names:
            return False
        read, written = table.schema.field(name), stored.schema.field(name)
        if plain_type(read.type) != plain_type(written.type) or char_type(read) != char_type(
            written
        ):
            return False
    numbers = {bucket_of_file(file.name) for file in listing.files}
    count = table.buckets or 0
    if not all(number is not None and number < count for number in numbers):
        return False
    if listing.definition is not None:
        return hashing(listing.definition) == hashing(stored)
    # Hive numbers a plain table's files alike, so only a last bucket bears the statement out.
    return not numbers or count - 1 in numbers


def confirmed_version(
    table: Definition, samples: Sequence[tuple[int, pa.Table]], is_everything: bool
) -> int | None:
    """The hash version that put the keys of each (bucket, keys) there, if they show one.

    Hive 3 hashes by version 2 without saying so in its CREATE TABLE, so only rows can tell.
    """

    def fits(version: int) -> bool | None:
        hashed = replace(table, bucketing_version=version)
        try:
            return all((bucket_numbers(keys.columns, hashed) == n).all() for n, keys in samples)
        except UnsupportedError:
            return None

    first, second = fits(1), fits(2)
    if second and first is False:
        return 2
    # Few keys may fall alike under both versions by chance.
    distinct = sum(len(np.unique(hashes(keys.columns, table))) for _, keys in samples if first)
    return 1 if first and (second is False or is_everything or distinct >= _TELLING_KEYS) else None


def hashing(table: Definition) -> tuple[object, ...]:
    keys = map(table.schema.field, table.bucket_by)
    spelled = [(key.name.lower(), type_name(key)) for key in keys]
    return spelled, table.buckets, table.bucketing_version


def wanted_buckets(filter: Expr, definition: Definition) -> set[int] | None:
    """The only buckets that can hold a matching row; None if the filter does not tell."""
    from colstore.expr.pruning import equality_values

    choices = []
    for name in definition.bucket_by:
        # Equal floats may hash differently: 0.0 and -0.0.
        kind = plain_type(definition.schema.field(name).type)
        if pa.types.is_floating(kind) or pa.types.is_nested(kind):
            return None
        if (values := equality_values(filter, name)) is None:
            return None
        choices.append(values)
    shape = [len(values) for values in choices]
    if math.prod(shape) > _MOST_PROBES:
        return None
    picks = np.indices(shape).reshape(len(shape), -1)
    keys = [values.take(pick) for values, pick in zip(choices, picks, strict=True)]
    try:
        return set(bucket_numbers(keys, definition).tolist())
    except ColstoreError:  # Another writer's table, with a hash that we cannot compute.
        return None
