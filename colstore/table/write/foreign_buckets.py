"""Finding the buckets of another tool's table, whose key and count only its metastore knows.

Spark's bucket files can be told by their names. Hive names a plain table's files as it names
buckets, so there the rows must show a key whose hash put each of them in its file.
"""

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.errors import UnsupportedError
from colstore.sort.order import SortKey, has_order, row_order
from colstore.table.metadata import buckets, file_names
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.listing import DataFile
from colstore.table.read.dataset import Dataset
from colstore.table.read.scan import Scan
from colstore.table.write.spark_hash import hashed_bytes, spark_hash
from colstore.table.write.spec import KeptBuckets
from colstore.threads import SERIAL

_SAMPLED_FILES, _SAMPLED_ROWS = 8, 64
_MOST_KEYS = 20_000
"""Of each length, tried for each hash version."""
_LONGEST_KEY = 3
_MOST_ORDERS = 32
_SPARE_BITS = 4
"""How much evidence a key needs beyond what trying so many keys would give by chance."""


def are_sparks(files: Sequence[DataFile]) -> bool:
    return bool(files) and all(file_names.spark_bucket(file.name) is not None for file in files)


def may_be_hives(files: Sequence[DataFile]) -> bool:
    numbers = {buckets.bucket_of_file(file.name) for file in files}
    return None not in numbers and any(numbers)


def kept_buckets(dataset: Dataset) -> tuple[KeptBuckets | None, Definition]:
    """How a rewrite keeps the table's buckets, and its definition with their order if any."""
    table = dataset.definition
    if are_sparks(dataset.files):
        return KeptBuckets(None), replace(table, sort_by=table.sort_by or _sparks_order(dataset))
    if not may_be_hives(dataset.files):
        return None, table
    found = table if table.bucket_by else with_hive_buckets(dataset)
    least = max(buckets.bucket_of_file(file.name) or 0 for file in dataset.files) + 1
    return KeptBuckets(max(found.buckets, least)) if found.buckets else None, found


def with_hive_buckets(
    dataset: Dataset, key: Sequence[str] = (), count: int | None = None
) -> Definition:
    """The table's definition, with the buckets that its rows show, or bear out if stated."""
    table = dataset.definition
    names = [field.name for field in table.data_schema if not pa.types.is_nested(field.type)]
    samples = list(_samples(dataset, key or names)) if key or names else []
    if not samples:
        return table
    rows = pa.concat_tables(rows for _, rows in samples)
    numbers = np.concatenate([np.full(len(rows), number) for number, rows in samples])
    least = max(buckets.bucket_of_file(file.name) or 0 for file in dataset.files) + 1
    hashes = {version: _column_hashes(rows, version) for version in (1, 2)}
    for length in [len(key)] if key else range(1, _LONGEST_KEY + 1):
        for version, columns in hashes.items():
            keys = [tuple(key)] if key else itertools.permutations(columns, length)
            keys = [k for k in itertools.islice(keys, _MOST_KEYS) if columns.keys() >= set(k)]
            if found := _matching_key(keys, columns, numbers, least, count):
                table = replace(
                    table, bucket_by=found[0], buckets=found[1], bucketing_version=version
                )
                return replace(table, sort_by=table.sort_by or _order(found[0], samples))
    return table


def _samples(
    dataset: Dataset,
    columns: Sequence[str],
    bucket_of: Callable[[str], int | None] = buckets.bucket_of_file,
) -> Iterator[tuple[int, pa.Table]]:
    """The first rows of a few files, each with its number."""
    by_size = sorted(dataset.files, key=lambda file: file.size)
    numbered = {bucket_of(file.name) or 0: file for file in by_size}
    for number in sorted(numbered, reverse=True)[:_SAMPLED_FILES]:
        scan = Scan(dataset.subset([numbered[number]]), columns, None, _SAMPLED_ROWS, SERIAL)
        if (rows := scan.to_table()).num_rows:
            yield number, rows


def _column_hashes(rows: pa.Table, version: int) -> dict[str, Vector]:
    hashes = {}
    for name in rows.column_names:
        with suppress(UnsupportedError):
            key = Definition(rows.schema, bucket_by=(name,), bucketing_version=version)
            hashes[name] = buckets.hashes([rows[name]], key).view(np.uint32)
    return hashes


def _matching_key(
    keys: list[tuple[str, ...]],
    columns: dict[str, Vector],
    numbers: Vector,
    least: int,
    stated_count: int | None,
) -> tuple[tuple[str, ...], int] | None:
    """The first key under which every row is in its bucket, and the number of buckets."""
    for key in keys:
        total = columns[key[0]]
        for name in key[1:]:
            total = total * np.uint32(31) + columns[name]
        # The number of buckets divides every difference. The last buckets may have no files.
        common = int(np.gcd.reduce((total & 0x7FFFFFFF).astype(np.int64) - numbers))
        count = stated_count or (common if common % least else least)
        if least <= count <= buckets.MOST_BUCKETS and common % count == 0:
            bits = len(np.unique(total)) * math.log2(least)
            if stated_count or bits >= math.log2(len(keys)) + _SPARE_BITS:
                return key, count
    return None


def _order(key: Sequence[str], samples: list[tuple[int, pa.Table]]) -> tuple[tuple[str, bool], ...]:
    """The key, if the files are sorted by it, which a sort-merge join would rely on."""
    for _, rows in samples:
        if not all(has_order(rows[name].type) for name in key):
            return ()
        if row_order(rows, [SortKey(name) for name in key]).to_pylist() != [*range(len(rows))]:
            return ()
    return tuple((name, False) for name in key)


def _sparks_order(dataset: Dataset) -> tuple[tuple[str, bool], ...]:
    """The order of Spark's buckets, which it trusts once each bucket is one file.

    A small file may be in the order of several columns, so the bucket key's is preferred.
    """
    names = [f.name for f in dataset.definition.data_schema if not pa.types.is_nested(f.type)]
    if not (samples := list(_samples(dataset, names, file_names.spark_bucket)) if names else []):
        return ()
    rows = pa.concat_tables(rows for _, rows in samples)
    numbers = [number for number, rows in samples for _ in range(len(rows))]
    least = max(file_names.spark_bucket(file.name) or 0 for file in dataset.files) + 1
    hashed = {
        name: found for name in names if len(set(found := hashed_bytes(rows[name]) or [])) > 1
    }

    def longer(order: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        wider = ((*order, name) for name in hashed if name not in order)
        return (each for each in wider if _order(each, samples))

    def is_key(order: tuple[str, ...]) -> bool:
        hashes = map(spark_hash, zip(*map(hashed.__getitem__, order), strict=True))
        common = math.gcd(*map(operator.sub, hashes, numbers))
        return common >= max(least, 2)

    def has_ties(order: tuple[str, ...]) -> bool:
        keys = list(zip(numbers, *map(hashed.__getitem__, order), strict=True))
        return len(set(keys)) < len(keys)

    orders: list[tuple[str, ...]] = []
    level: list[tuple[str, ...]] = [()]
    for _ in range(_LONGEST_KEY):
        level = list(itertools.islice(itertools.chain(*map(longer, level)), _MOST_ORDERS))
        orders += level
        if keys := list(filter(is_key, level)):
            orders = keys
            break
    order = orders[0] if orders else ()
    while order and has_ties(order) and (further := list(longer(order))):
        # A column that is in order only among the ties was sorted on purpose.
        order = min(further, key=lambda each: bool(_order(each[-1:], samples)))
    return _order(order, samples)
