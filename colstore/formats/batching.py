"""The batching policy of the columnar readers: which rows are decoded together.

Small splits are joined, and a large one is cut, so that a batch takes about a target of memory by
the footer's sizes. Those are only claims, so a batch that proves too large is read again in halves.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.errors import BatchTooLargeError, LimitError
from colstore.expr import ranges
from colstore.expr.zones import RowRanges
from colstore.formats.protocols import Part, ReadRequest
from colstore.kernels.common import row_ranges

Result = TypeVar("Result")

# What a batch is expected to take, and what one of its buffers may before the batch is halved.
BATCH_BYTES, STREAMED_BATCH_BYTES = 384 << 20, 32 << 20
BUFFER_BYTES, STREAMED_BUFFER_BYTES = 768 << 20, 256 << 20
# False sizes must not make a batch of each row.
_MOST_TINY_BATCHES, _TINY_ROWS = 1024, 256
_PLANS_KEPT = 8


class Selection(NamedTuple):
    """Some rows of a part's split, from `start` up to `stop`."""

    part: Part
    start: int
    stop: int
    picks: Vector | None
    """An int32 selection vector, of which the first is `start`; None for all the rows."""
    reach: int
    """Where the part's last wanted row ends, as far as is known."""
    is_partial: bool
    """Whether the part may leave out some of its split's rows."""
    is_last: bool
    """Whether no more of the part follows."""

    @property
    def num_rows(self) -> int:
        return self.stop - self.start if self.picks is None else len(self.picks)

    def cut(self, most_rows: int) -> Iterator["Selection"]:
        """Its rows in about equal runs of at most `most_rows`."""
        count = self.num_rows
        if count <= most_rows:
            yield self
            return
        step = -(-count // -(-count // most_rows))
        for first in range(0, count, step):
            last = min(first + step, count)
            start, stop, picks = self.start + first, self.start + last, None
            if self.picks is not None:
                picks, origin = self.picks[first:last], self.start - self.picks.item(0)
                start, stop = origin + picks.item(0), origin + picks.item(-1) + 1
            is_last = self.is_last and last == count
            yield self._replace(start=start, stop=stop, picks=picks, is_last=is_last)


Batch: TypeAlias = list[Selection]
"""Several parts, each whole; or any rows of one."""


def plan_for(kind: Callable[..., Result], columns: Any, request: ReadRequest) -> Result:
    """The decode plan `kind(columns, request)`: a recent one if that fits, or else a new one."""
    wanted = request.fields
    recent: list[tuple[pa.Schema, frozenset[str], Result]] = columns.plans
    for fields, encoded, plan in recent:
        is_same = fields is wanted or fields.equals(wanted, check_metadata=True)
        if is_same and encoded == request.encoded:
            return plan
    plan = kind(columns, request)
    columns.plans = [(wanted, request.encoded, plan), *recent[: _PLANS_KEPT - 1]]
    return plan


def batch_bytes(is_streamed: bool) -> int:
    return STREAMED_BATCH_BYTES if is_streamed else BATCH_BYTES


def batch_rows(rows: int, decoded_bytes: int, is_streamed: bool) -> int:
    """How many rows of a split to decode at once."""
    by_size = -(-decoded_bytes // batch_bytes(is_streamed))
    by_size = min(by_size, max(_MOST_TINY_BATCHES, rows // _TINY_ROWS))
    return min(-(-rows // max(by_size, 1)), limits.BATCH_ROWS) or 1


def buffer_limit(rows: int, is_streamed: bool) -> int:
    """The bytes that a buffer may take in a batch of so many rows. One row cannot be halved."""
    if rows == 1:
        return limits.usable_memory() // 2
    return STREAMED_BUFFER_BYTES if is_streamed else BUFFER_BYTES


def batches(
    parts: Sequence[Part],
    request: ReadRequest,
    sizes: Callable[[Part], tuple[int, int]],
    may_join: bool,
) -> Iterator[Batch]:
    """The parts' rows that `request.keep` leaves, in order.

    `sizes` gives the stored and the decoded bytes of a whole split's wanted columns.
    """
    budget, first_bit = batch_bytes(request.is_streamed), 0
    joined: Batch = []
    joined_bytes = joined_rows = 0
    for part in parts:
        total = part.split.rows or 0
        stored, decoded = sizes(part)
        most_rows = batch_rows(total, decoded, request.is_streamed)
        is_whole = may_join
        for selection in _selections(part, request.keep, first_bit):
            count = selection.num_rows
            size = stored + decoded * count // total
            is_whole = is_whole and selection.is_last and count <= most_rows
            is_full = joined_bytes + size > budget or joined_rows + count > limits.BATCH_ROWS
            if joined and (is_full or not is_whole):
                yield joined
                joined, joined_bytes, joined_rows = [], 0, 0
            if is_whole:
                joined.append(selection)
                joined_bytes, joined_rows = joined_bytes + size, joined_rows + count
            else:
                yield from ([some] for some in selection.cut(most_rows))
        if request.keep is not None:
            first_bit += part.num_rows
    if joined:
        yield joined


def _selections(part: Part, keep: pa.BooleanArray | None, first_bit: int) -> Iterator[Selection]:
    """The part's kept rows, of which the first has `first_bit`. None is empty."""
    total = part.split.rows or 0
    if part.rows is None and keep is None:
        if total:
            yield Selection(part, 0, total, None, total, False, True)
        return
    rows = ranges.everything(total) if part.rows is None else ranges.window(part.rows, 0, total)
    if len(rows) == 1 and keep is None:
        start, stop = rows[0].tolist()
        yield Selection(part, start, stop, None, stop, stop - start < total, True)
        return
    mask = buffers.view(None if keep is None else keep.buffers()[1])
    first_bit += 0 if keep is None else keep.offset
    for window in _windows(rows):
        picks = buffers.empty(count := ranges.count(window), np.int32)
        picks = picks[: row_ranges.positions(window, mask, first_bit, picks)]
        first_bit += count
        if len(picks):
            start, stop = window.item(0) + picks.item(0), window.item(0) + picks.item(-1) + 1
            is_last = window.item(-1) == rows.item(-1)
            reach = stop if is_last else rows.item(-1)
            yield Selection(part, start, stop, picks, reach, len(picks) < total, is_last)


def _windows(rows: RowRanges) -> Iterator[RowRanges]:
    """The rows in runs that are each short enough for a selection vector."""
    while len(rows):
        stop = rows.item(0) + limits.BATCH_ROWS
        if rows.item(-1) <= stop:
            yield rows
            return
        yield np.minimum(rows[: rows[:, 0].searchsorted(stop)], stop)
        rows = np.maximum(rows[rows[:, 1].searchsorted(stop, "right") :], stop)


def read_in_halves(read: Callable[[Batch], Result], batch: Batch) -> Iterator[Result]:
    """What `read` gives for the batch, or for ever fewer of its rows where they prove too large."""
    try:
        results = [read(batch)]
    except BatchTooLargeError:
        if len(batch) == 1 == batch[0].num_rows:
            raise
        results = []
    except MemoryError:
        raise LimitError("a batch of rows needs more memory than there is") from None
    if results:
        yield results.pop()  # Nothing here keeps it alive.
        return
    if len(batch) > 1:
        halves = [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
    else:
        halves = [[half] for half in batch[0].cut(-(-batch[0].num_rows // 2))]
    for half in halves:
        yield from read_in_halves(read, half)
