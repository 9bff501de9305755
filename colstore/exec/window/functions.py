"""Window functions over sorted rows, for all the partitions of a batch at once."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Vector
from colstore.arrow.gather import take_column
from colstore.arrow.sizes import widest_row
from colstore.arrow.vectors import array_of, mask_of
from colstore.exec import batches
from colstore.exec.results import terminate
from colstore.exec.task import Task
from colstore.exec.window.frames import POSITION, Frames, changes
from colstore.exec.window.partitions import NEW_PARTITION, NEW_PEERS, Places, Run, runs_of
from colstore.expr.compute.choices import choose
from colstore.expr.compute.values import integers
from colstore.plan.logical import WindowCall
from colstore.plan.physical.operators import Analytic, State, Window


def analyze(
    window: Window, given: Iterable[pa.RecordBatch], task: Task
) -> Iterator[pa.RecordBatch]:
    for run in runs_of(given, window.keys, [key.column for key in window.order], task):
        frames = Frames(run, window.order)
        for block, places in run.with_places():
            for start, stop in _parts(window, frames, block, places, task.batch_bytes):
                task.check()
                batch = block.slice(start, stop - start)
                at = Places(*(vector[start:stop] for vector in places))
                added = [_compute(each, run, frames, batch, at) for each in window.functions]
                batch = batch.drop_columns([NEW_PARTITION, NEW_PEERS])
                names = [*batch.schema.names, *(each.name for each in window.functions)]
                yield batches.make([*batch.columns, *added], names, len(at.row))


def _parts(
    window: Window, frames: Frames, batch: pa.RecordBatch, at: Places, room: int
) -> Iterable[tuple[int, int]]:
    """Cut a batch where collecting each frame's values would take more than `room` bytes."""
    sizes = np.zeros(len(batch), np.int64)
    for function in window.functions:
        for state in function.grouping.states if function.grouping else ():
            if state.kind in ("list", "histogram") and (frame := function.call.frame):
                start, stop = frames.edges(frame, batch, at)
                counts = frames.accumulate(replace(state, kind="count"), start, stop)
                held = integers(counts.terminate_partial()) * widest_row(batch.select(state.args))
                sizes += held if state.kind == "list" else held * changes(start, stop)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // room, prepend=-1)).tolist()
    return zip(cuts, [*cuts[1:], len(batch)], strict=True)


def _compute(
    function: Analytic, run: Run, frames: Frames, batch: pa.RecordBatch, at: Places
) -> pa.Array:
    call = function.call
    if call.function == "lead":
        return _lead(call, run, batch, at)
    if call.frame is None:
        return array_of(_rank(call, at)).cast(call.type)
    start, stop = frames.edges(call.frame, batch, at)
    is_new = changes(start, stop)
    start, stop = start[is_new], stop[is_new]
    if grouping := function.grouping:
        states = [frames.accumulate(state, start, stop) for state in grouping.states]
        values = terminate(grouping.results[0], states)
    else:
        values = _first_or_last(call, run, frames, start, stop)
    return values if is_new.all() else take_column(values, np.cumsum(is_new, dtype=np.int32) - 1)


def _rank(call: WindowCall, at: Places) -> Vector:
    before, size = at.row - at.start, at.stop - at.start
    ranks: Vector
    match call.function:
        case "row_number":
            ranks = before + 1
        case "rank":
            ranks = at.peers_start - at.start + 1
        case "dense_rank":
            ranks = at.dense_rank
        case "percent_rank":
            ranks = (at.peers_start - at.start) / np.maximum(size - 1, 1)
        case "cume_dist":
            ranks = (at.peers_stop - at.start) / size
        case _:  # ntile: the first `larger` tiles have one row more than the rest.
            least, larger = np.divmod(size, int(call.constants[0]))
            in_larger = before < larger * (least + 1)
            tiles = before // (least + 1), (before - larger) // np.maximum(least, 1)
            ranks = np.where(in_larger, *tiles) + 1
    return ranks


def _lead(call: WindowCall, run: Run, batch: pa.RecordBatch, at: Places) -> pa.Array:
    """lag is lead by a negative number of rows."""
    positions = at.row + int(call.constants[0])
    inside = (positions >= at.start) & (positions < at.stop)
    values = run.take(call.args[0].name, positions, inside)
    if len(call.args) == 1:
        return values
    return choose(array_of(inside), values, batch.column(call.args[1].name))


def _first_or_last(
    call: WindowCall, run: Run, frames: Frames, start: Vector, stop: Vector
) -> pa.Array:
    name, is_first = call.args[0].name, call.function == "first_value"
    if not any(call.constants):
        return run.take(name, start if is_first else stop - 1, start < stop)
    known = State("min" if is_first else "max", (POSITION, name), pa.int64(), False)
    positions = frames.accumulate(known, start, stop).terminate_partial()
    return run.take(name, integers(positions), mask_of(positions.is_valid()))
