"""Cutting a row group's rows into pieces that take bounded memory."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from colstore import limits
from colstore.errors import LimitError
from colstore.expr.zones import RowRanges

Result = TypeVar("Result")

_PIECE_BYTES = 64 << 20
# Most writers end a page at each multiple of this, and a page is best left whole.
_USUAL_PAGE_ROWS = 20_000
# Sizes in a footer are only claims, which must not make a piece of each row.
_MOST_TINY_PIECES, _TINY_ROWS = 1024, 256


class TooManyRowsError(LimitError):
    """The rows asked for do not fit one Arrow array, or a piece's memory; fewer may."""


def pieces(rows: RowRanges, span: int) -> Iterator[RowRanges]:
    """The rows in runs that each lie within `span` consecutive rows."""
    while len(rows):
        stop = int(rows[0, 0]) + span
        if rows[-1, 1] <= stop:
            yield rows
            return
        yield np.minimum(rows[: rows[:, 0].searchsorted(stop)], stop)
        rows = np.maximum(rows[rows[:, 1].searchsorted(stop, "right") :], stop)


def piece_rows(rows: int, decoded_bytes: int) -> int:
    """How many rows of a row group to decode at once, so that the pieces are about even."""
    by_size = min(-(-decoded_bytes // _PIECE_BYTES), max(_MOST_TINY_PIECES, rows // _TINY_ROWS))
    even = -(-rows // max(-(-rows // limits.PIECE_ROWS), by_size, 1))
    if even < _USUAL_PAGE_ROWS or even == rows:
        return even
    return min(even + -even % _USUAL_PAGE_ROWS, limits.PIECE_ROWS)


def read_in_halves(read: Callable[[RowRanges], Result], rows: RowRanges) -> Iterator[Result]:
    """What `read` gives for the rows, or for ever fewer of them where they prove too large."""
    try:
        results = [read(rows)]
    except TooManyRowsError:
        if rows[-1, 1] - rows[0, 0] == 1:
            raise
        results = []
    if results:
        yield results.pop()
        return
    for half in pieces(rows, -(-int(rows[-1, 1] - rows[0, 0]) // 2)):
        yield from read_in_halves(read, half)
