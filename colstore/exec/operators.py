"""Running a plan's operators. Each takes batches and gives batches, none of them empty."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias, cast

import numpy as np
import pyarrow as pa

from colstore.arrow.gather import gather, take_column
from colstore.arrow.vectors import array_of, numbers_of, values_of
from colstore.errors import QueryError
from colstore.exec import batches, blocks, generate, group_by, ordering
from colstore.exec.batches import pick, rows_where
from colstore.exec.blocks import Block, Output
from colstore.exec.join_table import JoinTable, SharedTable, table_bytes
from colstore.exec.joins import HashJoinProbe, join_blocks, unmatched_rows
from colstore.exec.keys import KeyTable
from colstore.exec.splits import Split
from colstore.exec.task import Task
from colstore.exec.window import functions as windows
from colstore.expr.evaluate import evaluate_in_parts, matches
from colstore.plan.physical import operators as ops
from colstore.plan.physical.operators import Mode, Operator, other

Batches: TypeAlias = Iterable[pa.RecordBatch]

# A runtime filter is tried on this many rows of a batch, and skipped if it keeps over this share.
_SAMPLE_ROWS, _USEFUL_SHARE = 1024, 0.75


def run(operator: Operator, given: Batches, task: Task) -> Batches:
    match operator:
        case ops.Select():
            return (part for batch in given for part in _select(operator, batch, task))
        case ops.Generate():
            return (part for batch in given for part in generate.explode(operator, batch, task))
        case ops.Window():
            return windows.analyze(operator, given, task)
        case ops.Where():
            return filter(len, (_where(operator, batch, task) for batch in given))
        case ops.ApplyRuntimeFilters():
            kept = filter(len, (_filter_keys(operator, batch, task) for batch in given))
            return batches.without_scraps(kept, task.batch_bytes)
        case ops.Head(count, offset):
            return ordering.head(given, count, offset)
        case ops.OrderBy(keys, None):
            return ordering.sort(keys, given, task)
        case ops.OrderBy(keys, int(count)):
            return ordering.top(keys, count, given, task)
        case ops.OneRow(schema):
            return _one_row(given, schema)
        case ops.Expand(grouping):
            return group_by.expand(grouping, given)
        case ops.GroupBy(Mode.HASH, grouping):
            return group_by.aggregate_in_mapper(grouping, given, task)
        case ops.GroupBy():
            return _aggregate_stream(operator, given, task)
        case ops.MatchedRows():
            return _matched_rows(operator, given, task)
        case ops.RemainingRows():
            return _remaining_rows(operator, given, task)
        case ops.MapJoin():
            return _map_join(operator, given, task)
        case ops.BucketMapJoin():
            return _bucket_map_join(operator, given, task)
    assert isinstance(operator, ops.HeavyKeys)
    return filter(len, (_heavy_keys(operator, batch) for batch in given))


def reduce(operator: Operator, by_tag: Sequence[Sequence[Block]], task: Task) -> Batches:
    """Run a reducer's first operator, which may need to read its input more than once."""
    match operator:
        case ops.CommonJoin(spec):
            return join_blocks(spec, {"left": by_tag[0], "right": by_tag[1]}, task)
        case ops.GroupBy(mode, grouping) if mode is not Mode.HASH:
            return group_by.aggregate(grouping, mode, by_tag[0], task)
    return run(operator, blocks.read(by_tag[0], task), task)


def _select(select: ops.Select, batch: pa.RecordBatch, task: Task) -> Iterator[pa.RecordBatch]:
    names, exprs = [name for name, _ in select.outputs], [expr for _, expr in select.outputs]
    for columns, rows in evaluate_in_parts(exprs, batch, task.seed(), 2 * task.batch_bytes):
        task.check()
        yield batches.make(columns, names, rows)


def _where(where: ops.Where, batch: pa.RecordBatch, task: Task) -> pa.RecordBatch:
    return batches.keep(batch.select(where.keep), matches(where.condition, batch, task.seed()))


def _filter_keys(
    operator: ops.ApplyRuntimeFilters, batch: pa.RecordBatch, task: Task
) -> pa.RecordBatch:
    """A NULL key's row may go either way here; the join drops it."""
    tests = []
    for name, members in operator.filters:
        keys = numbers_of(batch.column(name))
        sample = np.ascontiguousarray(keys[:: len(keys) // _SAMPLE_ROWS + 1])
        if (share := len(members.select(sample)) / len(sample)) <= _USEFUL_SHARE:
            tests.append((share, keys, members))
    rows = None
    for _, keys, members in sorted(tests, key=lambda test: test[0]):
        if rows is None:
            rows = members.select(keys)
        else:
            rows = gather(rows, members.select(gather(keys, rows)))
    if rows is None:
        return batch
    task.counters["key_filtered_rows"] += len(batch) - len(rows)
    return batches.take(batch, rows)


def _one_row(given: Batches, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    found = list(given)
    if sum(map(len, found)) > 1:
        raise QueryError("a scalar subquery gave more than one row; aggregate it, or add LIMIT 1")
    yield (
        found[0] if found else batches.make([pa.nulls(1, f.type) for f in schema], schema.names, 1)
    )


def _aggregate_stream(
    operator: ops.GroupBy, given: Batches, task: Task
) -> Iterator[pa.RecordBatch]:
    runs = Output(task).write(given)
    yield from group_by.aggregate(operator.grouping, operator.mode, runs, task)
    blocks.remove(runs)


def _table_of(join: ops.MapJoin, task: Task) -> JoinTable:
    return cast(SharedTable, join.table).get(task)


def _map_join(join: ops.MapJoin, given: Batches, task: Task) -> Iterator[pa.RecordBatch]:
    yield from _probe(join, _table_of(join, task), given, task)


def _probe(
    join: ops.MapJoin | ops.BucketMapJoin, table: JoinTable, given: Batches, task: Task
) -> Iterator[pa.RecordBatch]:
    if table.rows or join.spec.keeps_unmatched(other(join.build)):
        prober = HashJoinProbe(join.spec, join.build, table, task)
        for batch in given:
            yield from prober.join(batch)


def _matched_rows(join: ops.MatchedRows, given: Batches, task: Task) -> Iterator[pa.RecordBatch]:
    prober = HashJoinProbe(join.spec, join.build, _table_of(join, task), task)
    for batch in given:
        yield from prober.match(batch, None, gives_pairs=False)
    if len(rows := rows_where(prober.matched_rows())):
        yield batches.make([array_of(rows, pa.int32())], ["#row"], len(rows))


def _remaining_rows(
    join: ops.RemainingRows, given: Batches, task: Task
) -> Iterator[pa.RecordBatch]:
    table = _table_of(join, task)
    matched = np.zeros(table.rows, bool)
    for batch in given:
        matched[values_of(batch.column("#row"), np.int32)] = True
    yield from unmatched_rows(join.spec, join.build, table.batch, matched)


def _bucket_map_join(
    join: ops.BucketMapJoin, given: Batches, task: Task
) -> Iterator[pa.RecordBatch]:
    assert task.bucket is not None
    buckets = cast(Sequence[Split], join.splits)
    splits = [s for s in buckets if (s.bucket or 0) % join.modulus == task.bucket % join.modulus]
    task.counters["buckets_loaded"] += len(splits)
    loaded: Batches = (batch for split in splits for batch in split.read(task))
    for operator in join.operators:
        loaded = run(operator, loaded, task)
    small = Output(task).write(loaded)
    if table_bytes(small) <= min(task.budget, batches.MOST_TABLE_BYTES):
        table = JoinTable(list(blocks.read(small, task)), join.spec.side(join.build))
        yield from _probe(join, table, given, task)
    else:
        big = Output(task).write(given)
        yield from join_blocks(join.spec, {join.build: small, other(join.build): big}, task)
        blocks.remove(big)
    blocks.remove(small)


def _heavy_keys(operator: ops.HeavyKeys, batch: pa.RecordBatch) -> pa.RecordBatch:
    columns = pick(batch, operator.keys)
    ids, firsts = KeyTable().add(columns, len(batch))
    counts = np.bincount(ids)
    is_heavy = counts > operator.share * len(batch)
    if (valid := batches.valid_rows(pick(batch, operator.strict_keys))) is not None:
        is_heavy &= valid[firsts]
    heavy = [take_column(column, firsts[is_heavy]) for column in columns]
    totals = array_of(counts[is_heavy], pa.int64())
    return batches.make([*heavy, totals], [*operator.keys, "#count"], len(totals))
