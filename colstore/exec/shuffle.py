"""Hash partitioning: which reducer each row goes to, and which partitions each reducer takes."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import values_of
from colstore.exec import batches, blocks
from colstore.exec.blocks import Block, Output, Router
from colstore.exec.normalized_keys import partition_ids
from colstore.exec.task import Task
from colstore.plan.physical.stages import Shuffle
from colstore.types.conversion import convert_column
from colstore.types.storage import plain_type

_MOST_SPILL_PARTITIONS = 64
_BUDGET_PER_PARTITION = 64 << 10


def reducer_of(columns: Sequence[pa.Array | pa.ChunkedArray], reducers: int) -> Vector:
    """The reducer that a shuffle on these key columns sends each row to, as int32."""
    plain = [convert_column(column, plain_type(column.type)) for column in columns]
    table = pa.table(plain, [str(number) for number in range(len(plain))])
    parts = [partition_ids(batch.columns, reducers) for batch in table.to_batches() if len(batch)]
    return np.concatenate([np.empty(0, np.int32), *parts])


def router_of(shuffle: Shuffle, partitions: int, task: Task, seed: int = 0) -> Router:
    """Rows that may go anywhere are dealt out in turn, so that a retried task does the same."""
    dealt = task.number

    def deal(count: int) -> Vector:
        nonlocal dealt
        start, dealt = dealt % partitions, dealt + count
        return np.arange(start, start + count, dtype=np.int32) % np.int32(partitions)

    def route(batch: pa.RecordBatch) -> Vector:
        if shuffle.method == "spread":
            return deal(len(batch))
        keys = batches.pick(batch, shuffle.keys_by_tag[batches.tag_of(batch)])
        if shuffle.method == "bucket":
            return _bucket_ids(shuffle, keys, partitions)
        ids = partition_ids(keys, partitions, seed)
        if (valid := batches.valid_rows(batches.pick(batch, shuffle.strict_keys))) is not None:
            ids[~valid] = deal(len(valid) - int(np.count_nonzero(valid)))
        return ids

    return route


def _bucket_ids(shuffle: Shuffle, keys: Sequence[pa.Array], buckets: int) -> Vector:
    from colstore.expr.hive_hash import hive_hash

    fields = zip(keys, shuffle.bucket_fields, strict=True)
    columns = [convert_column(key, plain_type(field.type)) for key, field in fields]
    hashes = hive_hash(columns, shuffle.bucketing_version, shuffle.bucket_fields)
    return (values_of(hashes, np.int32) & 0x7FFFFFFF) % np.int32(buckets)


def without_null_keys(
    given: Iterable[pa.RecordBatch], shuffle: Shuffle
) -> Iterator[pa.RecordBatch]:
    """Drop the rows that can neither match nor be kept."""
    keys = () if shuffle.keeps_nulls else shuffle.strict_keys
    for batch in given:
        valid = batches.valid_rows(batches.pick(batch, keys))
        yield batch if valid is None else batches.take(batch, batches.rows_where(valid))


def merge_partitions(sizes: Vector, target: float) -> list[tuple[int, int]]:
    """Ranges of adjacent partitions, each closed once it has `target` bytes."""
    edges, held = [0], 0.0
    for number, size in enumerate(sizes.tolist()):
        if held and size and held + size > target:
            edges.append(number)
            held = 0
        held += size
    return list(zip(edges, [*edges[1:], len(sizes)], strict=True))


def spill_partitions(needed: float, budget: int) -> int:
    """Into how many parts to split work that needs this many bytes, so that each should fit."""
    # A small budget makes small runs, and a partition of a few rows costs as much as a large one.
    most = min(max(budget // _BUDGET_PER_PARTITION, 12), _MOST_SPILL_PARTITIONS)
    return max(2, min(math.ceil(2 * needed / budget), most))


def respill(
    given: Sequence[Block],
    keys_by_tag: Sequence[tuple[str, ...]],
    partitions: int,
    seed: int,
    task: Task,
) -> list[Block]:
    """Split a reducer's input further, into a scratch file. Seed 0 was the shuffle's own."""
    route = router_of(Shuffle(tuple(keys_by_tag)), partitions, task, seed)
    return Output(task, partitions, route).write(blocks.read(given, task), spills=True)
