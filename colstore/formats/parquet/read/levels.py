"""The levels of decompressed pages, and where rows start among them."""

import numpy as np

from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError
from colstore.formats.parquet.read.pages import records
from colstore.formats.parquet.read.pieces import TooManyRowsError
from colstore.kernels.parquet import level_runs
from colstore.kernels.parquet import levels as parquet_levels
from colstore.kernels.parquet.pages import Pages

# A few bytes of runs can stand for billions of levels. Past this many, they are searched as runs.
_HELD_LEVELS = 1 << 26


def read_levels(body: Pages, is_definition: bool, top: int, out: Vector) -> int:
    """Fill `out` with the pages' wanted levels, and return how many equal `top`."""
    full = level_runs.read_levels(body.data, body.words, is_definition, top, out)
    if full < 0:
        raise _damaged("definition" if is_definition else "repetition")
    return full


def _damaged(which: str) -> CorruptFileError:
    return CorruptFileError(f"a page's {which} levels are damaged or too few")


class RowStarts:
    """What the repetition levels of whole pages say of their rows."""

    started: Vector
    """How many rows start in each page."""
    is_mid_row: Vector
    """Whether each page begins with the rest of a row."""

    def __init__(self, body: Pages, top: int) -> None:
        self.body, self._pages, self._top = body, records(body), top
        self._sizes = sizes = self._pages["num_values"]
        self._before = sizes.cumsum() - sizes
        self._levels = buffers.empty(body.values) if body.values <= _HELD_LEVELS else None
        if self._levels is None:
            self.started = np.array([self._seek(page, 2**62)[1] for page in range(len(sizes))])
            self.is_mid_row = np.array([self._seek(page, 0)[0] > 0 for page in range(len(sizes))])
            return
        read_levels(body, False, top, self._levels)
        continued = np.zeros(len(sizes) + 1, np.int64)
        parquet_levels.count_from(self._levels, 1, self._before + sizes, continued[1:])
        self.started = sizes - (continued[1:] - continued[:-1])
        self.is_mid_row = self._levels[self._before]

    def _seek(self, page: int, row: int) -> tuple[int, int]:
        record = self._pages[page : page + 1].view(np.int64)
        found = level_runs.seek_row(self.body.data, record, self._top, row)
        if found[0] < 0:
            raise _damaged("repetition")
        return found

    def _find(self, rows: Vector) -> list[int]:
        """The level at which each row starts, or the last one ends."""
        found = np.empty(len(rows), np.int64)
        if self._levels is not None:
            parquet_levels.find_rows(self._levels, rows, found)
        else:
            ends = self.started.cumsum()
            for at, page in enumerate(np.minimum(ends.searchsorted(rows, "right"), len(ends) - 1)):
                earlier = ends[page] - self.started[page]
                found[at] = self._before[page] + self._seek(page, rows[at] - earlier)[0]
        return list(found.tolist())

    def narrow(self, first_row: int, stop_row: int, most: int) -> Vector:
        """Have the pages give only these rows, and return their levels: no more than `most`."""
        start, stop = self._find(np.array([first_row, stop_row]))
        if stop - start > most:
            raise TooManyRowsError("one row has more list elements than Arrow can hold")
        pages, sizes = self._pages, self._sizes
        pages["skip"] = np.minimum(np.maximum(start - self._before, 0), sizes)
        pages["take"] = np.minimum(np.maximum(stop - self._before, 0), sizes) - pages["skip"]
        if self._levels is not None:
            return self._levels[start:stop]
        levels = buffers.empty(stop - start)
        read_levels(self.body, False, self._top, levels)
        return levels
