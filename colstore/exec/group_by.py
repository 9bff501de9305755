"""Hash aggregation for GROUP BY and DISTINCT: partial in mappers, and final in reducers."""

import secrets
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.arrow.gather import decode_column, gather, take_column
from colstore.arrow.sizes import batch_size
from colstore.arrow.vectors import array_of
from colstore.exec import batches, blocks
from colstore.exec.accumulators import accumulator_of, without_negative_zero
from colstore.exec.batches import BATCH_ROWS, MOST_TABLE_BYTES, SMALL_DICTIONARY, pick
from colstore.exec.blocks import Block, Output
from colstore.exec.keys import KeyTable, most_keys
from colstore.exec.results import terminate
from colstore.exec.shuffle import respill, spill_partitions
from colstore.exec.task import Task
from colstore.plan.physical.operators import Grouping, Mode

# After this many levels of splitting, only a single group can still be too large.
_MOST_SPILL_LEVELS = 8
# Later levels hash with a random seed, so that no choice of keys can stay together.
_REPEATABLE_LEVELS = 2
# Several times what a group takes, to check a small hash table's size before it is far exceeded.
_GROUP_BYTES = 256
_LEAST_STEP_ROWS = 1024
# What a hash table takes with few keys in it. Splitting its input would not make it smaller.
_LEAST_TABLE_BYTES = 256 << 10


def _state_name(number: int) -> str:
    return f"#state{number}"


class _Groups:
    """Groups by some key columns, with the given states of each."""

    def __init__(self, grouping: Grouping, keys: Sequence[str], numbers: Iterable[int]) -> None:
        self.keys = keys
        self.states = {
            number: accumulator_of(grouping.states[number], not grouping.distincts)
            for number in numbers
        }
        self.table = KeyTable()
        self._key_batches: list[pa.RecordBatch] = []
        self._key_bytes = 0

    @property
    def nbytes(self) -> int:
        states = sum(state.nbytes for state in self.states.values())
        return self.table.nbytes + self._key_bytes + states

    def ids(self, batch: pa.RecordBatch) -> Vector:
        """Each row's group, which is made if it is new."""
        columns = pick(batch, self.keys)
        ids, firsts = self.table.add(columns, len(batch))
        if len(firsts):
            if len(firsts) < len(batch):
                columns = [take_column(column, firsts) for column in columns]
            # A few rows are quicker decoded than dragging their dictionary along.
            keep = min(SMALL_DICTIONARY, len(firsts) // 16)
            columns = [without_negative_zero(decode_column(c, keep)) for c in columns]
            self._key_batches.append(batches.make(columns, self.keys, len(firsts)))
            self._key_bytes += batch_size(self._key_batches[-1])
            for state in self.states.values():
                state.resize(self.table.count)
        return ids

    def beside_keys(
        self, columns: Sequence[pa.Array], names: Sequence[str], tag: int = 0
    ) -> Iterator[pa.RecordBatch]:
        """The groups' keys, followed by columns that have a row per group."""
        start = 0
        for keys in self._key_batches:
            values = [column.slice(start, len(keys)) for column in columns]
            yield batches.make(keys.columns + values, [*self.keys, *names], len(keys), tag)
            start += len(keys)

    def partials(self, tag: int = 0) -> Iterator[pa.RecordBatch]:
        columns = [state.terminate_partial() for state in self.states.values()]
        return self.beside_keys(columns, [_state_name(number) for number in self.states], tag)


def _plain_states(grouping: Grouping) -> list[int]:
    return [number for number, state in enumerate(grouping.states) if not state.distinct]


def expand(grouping: Grouping, given: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """One row per DISTINCT, tagged with its number. Tag 0 has the plain aggregates' arguments."""
    by_tag = list(grouping.keys_by_tag)
    plain = [arg for number in _plain_states(grouping) for arg in grouping.states[number].args]
    by_tag[0] = tuple(dict.fromkeys([*by_tag[0], *plain]))
    for batch in given:
        for tag, names in enumerate(by_tag):
            yield batches.make(pick(batch, names), names, len(batch), tag)


class _MapSideTable:
    """Mode HASH, for one tag.

    It hashes until the table passes hive.map.aggr.hash.percentmemory of the task's memory, or the
    query passes .force.flush.memory.threshold of the limit; then it flushes and starts afresh.
    After each hive.groupby.mapaggr.checkinterval rows, if it has made more than .min.reduction
    entries per row, it flushes and passes every later row on as a state of its own.
    """

    def __init__(self, grouping: Grouping, tag: int, task: Task) -> None:
        self._grouping, self._tag, self._task = grouping, tag, task
        self._groups = self._new_groups()
        settings = task.settings
        share = settings["hive.map.aggr.hash.percentmemory"]
        self._room = min(share * task.memory, MOST_TABLE_BYTES)
        self._threshold = settings["hive.map.aggr.hash.force.flush.memory.threshold"]
        self._reduction = settings["hive.map.aggr.hash.min.reduction"]
        self._next_check = self._interval = settings["hive.groupby.mapaggr.checkinterval"]
        room = min(self._room, self._threshold * task.memory)
        self._step = max(int(room) // _GROUP_BYTES, _LEAST_STEP_ROWS)
        self._rows = self._flushed = 0
        self._hashes = True

    def _new_groups(self) -> _Groups:
        numbers = [] if self._tag else _plain_states(self._grouping)
        return _Groups(self._grouping, self._grouping.keys_by_tag[self._tag], numbers)

    def add(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        start, new_keys = 0, most_keys(pick(batch, self._groups.keys))
        while self._hashes and start < len(batch):
            rows = min(len(batch) - start, self._rows_until_check(new_keys))
            self._iterate(batch.slice(start, rows))
            start += rows
            if self._has_stopped_reducing():
                self._hashes = False
                self._task.counters["hash_aborts"] += 1
                yield from self.flush()
            elif self._is_full():
                self._task.counters["hash_flushes"] += 1
                yield from self.flush()
        if start < len(batch):
            yield self._unhashed(batch.slice(start, len(batch) - start))

    def _rows_until_check(self, new_keys: float) -> int:
        """No check of the reduction can fail if the rows have few enough keys to add."""
        entries = self._flushed + self._groups.table.count + new_keys
        if entries <= self._reduction * self._next_check:
            return self._step
        return int(min(self._step, self._next_check - self._rows))

    def _iterate(self, batch: pa.RecordBatch) -> None:
        self._task.check()
        ids = self._groups.ids(batch)
        for state in self._groups.states.values():
            state.iterate(ids, pick(batch, state.state.args))
        self._rows += len(batch)

    def _has_stopped_reducing(self) -> bool:
        if self._rows < self._next_check:
            return False
        interval = max(self._interval, _LEAST_STEP_ROWS)
        # The latest check that is due. Any before it were sure to pass.
        self._next_check += (self._rows - self._next_check) // interval * interval
        spare = self._reduction * self._next_check - self._flushed - self._groups.table.count
        # Skip the checks that would pass even if every row until then made a new entry.
        sure = int(spare / max(1 - self._reduction, 1e-9)) // interval
        self._next_check += interval * (1 + max(sure, 0))
        return bool(spare < 0)

    def _is_full(self) -> bool:
        resources = self._task.resources
        size = self._groups.nbytes * len(self._grouping.keys_by_tag)
        in_use = resources.held + size * resources.threads
        return bool(size > self._room or in_use > self._threshold * resources.limit)

    def _unhashed(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        groups = self._groups
        columns = pick(batch, groups.keys) + [
            state.partial_of_rows(pick(batch, state.state.args), len(batch))
            for state in groups.states.values()
        ]
        names = [*groups.keys, *map(_state_name, groups.states)]
        return batches.make(columns, names, len(batch), self._tag)

    def flush(self) -> Iterator[pa.RecordBatch]:
        groups, self._groups = self._groups, self._new_groups()
        self._flushed += groups.table.count
        return groups.partials(self._tag) if groups.table.count else iter(())


def aggregate_in_mapper(
    grouping: Grouping, given: Iterable[pa.RecordBatch], task: Task
) -> Iterator[pa.RecordBatch]:
    tables = [_MapSideTable(grouping, tag, task) for tag in range(len(grouping.keys_by_tag))]
    for batch in given:
        for table in tables:
            yield from table.add(batch)
    for table in tables:
        yield from table.flush()


class _Aggregator:
    """Every mode but HASH. Each DISTINCT has a table of the (group, value) pairs seen so far."""

    def __init__(self, grouping: Grouping, mode: Mode) -> None:
        self._grouping, self._mode = grouping, mode
        self._groups = _Groups(grouping, grouping.keys, range(len(grouping.states)))
        self.distincts = () if mode.merges_distinct else grouping.distincts
        self._seen = [KeyTable() for _ in self.distincts]

    @property
    def nbytes(self) -> int:
        return self._groups.nbytes + sum(table.nbytes for table in self._seen)

    @property
    def can_split(self) -> bool:
        return max(table.count for table in [self._groups.table, *self._seen]) > 1

    def add(self, batch: pa.RecordBatch) -> None:
        ids, tag = self._groups.ids(batch), batches.tag_of(batch)
        for number, state in self._groups.states.items() if tag == 0 else ():
            if state.state.distinct and self.distincts:
                continue
            if self._mode.merges_plain:
                state.merge(ids, batch.column(_state_name(number)))
            else:
                state.iterate(ids, pick(batch, state.state.args))
        if self.distincts:
            self._add_distinct(ids, batch, tag)

    def _add_distinct(self, ids: Vector, batch: pa.RecordBatch, tag: int) -> None:
        args = self.distincts[tag]
        values = pick(batch, args)
        group = [array_of(ids, pa.int32())] if self._grouping.keys else []
        _, firsts = self._seen[tag].add(group + values, len(ids))
        if len(firsts) < len(ids):
            ids, values = (
                gather(ids, firsts),
                [take_column(v, firsts) for v in values],
            )
        for state in self._groups.states.values():
            if state.state.distinct and state.state.args == args:
                state.iterate(ids, values)

    def finish(self) -> Iterator[pa.RecordBatch]:
        self._seen.clear()
        groups, results = self._groups, self._grouping.results
        if self._mode.terminates and not groups.keys:
            groups.ids(batches.make([], [], 1))
        if not groups.table.count:
            return iter(())
        if not self._mode.terminates:
            return groups.partials()
        columns = [terminate(each, [groups.states[n] for n in each.states]) for each in results]
        return groups.beside_keys(columns, [each.name for each in results])


def aggregate(
    grouping: Grouping, mode: Mode, given: Sequence[Block], task: Task, depth: int = 0
) -> Iterator[pa.RecordBatch]:
    """Aggregate in a hash table. If that outgrows the task's budget, split the input by key into a
    scratch file, and start again on each part."""
    aggregator, rows = _Aggregator(grouping, mode), 0
    least = _LEAST_TABLE_BYTES * (1 + len(aggregator.distincts))
    budget = min(max(task.budget, least), MOST_TABLE_BYTES)
    for batch in blocks.read(given, task):
        aggregator.add(batch)
        rows += len(batch)
        if aggregator.nbytes > budget and aggregator.can_split and depth < _MOST_SPILL_LEVELS:
            break
    else:
        sized = ((batch, batch_size(batch)) for batch in aggregator.finish())
        del aggregator
        for batch, _ in batches.coalesce(sized, BATCH_ROWS, task.batch_bytes):
            yield batch
        return

    needed = aggregator.nbytes * sum(block.rows for block in given) / rows
    count, has_distincts = spill_partitions(needed, budget), bool(aggregator.distincts)
    del aggregator
    keys = grouping.keys_by_tag if has_distincts else [grouping.keys]
    seed = depth + 1 if depth < _REPEATABLE_LEVELS else secrets.randbits(63) | 1
    runs = respill(given, keys, count, seed, task)

    def each_part(mode: Mode) -> Iterator[pa.RecordBatch]:
        for number in range(count):
            part = blocks.partition(runs, number, number + 1)
            yield from aggregate(grouping, mode, part, task, depth + 1)
        blocks.remove(runs)

    if not has_distincts:
        yield from each_part(mode)
        return
    # One group's DISTINCT values are spread over the parts, so the parts' states must be merged.
    partials = Output(task).write(each_part(Mode.PARTIALS if mode.merges_plain else Mode.PARTIAL1))
    yield from aggregate(grouping, Mode.FINAL if mode.terminates else Mode.PARTIAL2, partials, task)
    blocks.remove(partials)
