"""Reading some rows of one column chunk: the bytes that they need, their levels and values."""

from typing import NamedTuple

import numpy as np
from pyarrow import types

from colstore import buffers
from colstore.buffers import Vector
from colstore.errors import CorruptFileError, UnsupportedError
from colstore.expr import ranges
from colstore.expr.zones import RowRanges
from colstore.formats.parquet import decoding, pages
from colstore.formats.parquet.decoding import Body
from colstore.formats.parquet.footer import Footer, chunk_range
from colstore.formats.parquet.levels import RowStarts, read_levels
from colstore.formats.parquet.nesting import Shredded
from colstore.formats.parquet.pages import words
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import PAGE, Encoding, PageType
from colstore.formats.parquet.times import TimeRules
from colstore.kernels import parquet_index, parquet_levels, parquet_pages

_FIRST_FETCH_BYTES = 128 << 10
_KEPT_PAGE_BYTES = 16 << 20
# No footer need say that a few rows hold most of the values, or that a dictionary's are long.
_HALVED_BYTES = 256 << 20
_INDEX_MISMATCH = "its pages do not match its offset index"


class _Held(NamedTuple):
    """Fetched bytes, and the data pages in them."""

    data: Vector
    pages: Vector
    values: int
    encodings: int


class ChunkReader:
    """Call `byte_ranges`, fetch them, and call `read`; then again for any later rows."""

    def __init__(
        self, footer: Footer, leaf: Leaf, chunk: np.void, rows: int, rules: TimeRules
    ) -> None:
        self.leaf, self.rows, self._is_repeated = leaf, rows, leaf.levels.depth > 0
        self.start, self.length = chunk_range(chunk)
        self.index: pages.OffsetIndex | None = None
        """Set it to fetch only the pages that are needed."""
        self.check_crcs = not footer.file.has_checksums
        self._footer, self._rules = footer, rules
        self._codec, self._num_values = int(chunk["codec"]), int(chunk["num_values"])
        self._dictionary: decoding.Entries | None = None
        self._held: _Held | None = None
        self._wanted_rows: list[tuple[int, int]] = []
        self._kept_page: tuple[int, Vector, Vector] | None = None
        self._can_halve = False
        # Without an index, the rows of a repeated column's pages are learnt as they are read.
        self._first_rows = [0]
        self._check(chunk)
        if footer.is_older("parquet-mr", 1, 2, 9):  # PARQUET-816: a page header is not counted.
            self.length = max(
                self.length, min(self.length + 100, footer.file.data_end - self.start)
            )

    def _check(self, chunk: np.void) -> None:
        if chunk["file_path"][1] > 0:
            raise UnsupportedError("its data is in another file; read the data files themselves")
        if int(chunk["type"]) != self.leaf.physical or min(self.start, self.length) < 0:
            raise CorruptFileError("its metadata is missing, or does not match the schema")
        if self._num_values < self.rows or (self._num_values > self.rows and not self._is_repeated):
            raise CorruptFileError(f"it claims {self._num_values:,} values for {self.rows:,} rows")

    def byte_ranges(self, rows: RowRanges, last_row: int) -> list[tuple[int, int]]:
        """What to fetch for `rows`, given that no later read goes beyond `last_row`."""
        if self.index is None:
            if self._held is not None:
                return []
            share = self.length * last_row // self.rows
            return [(self.start, min(self.length, share + share // 8 + _FIRST_FETCH_BYTES))]
        wanted, self._wanted_rows = self.index.find_pages(rows)
        before = self.index.locations["offset"].item(0) - self.start
        return [(self.start, before), *wanted] if before and self._dictionary is None else wanted

    def read(self, rows: RowRanges, fetched: list[Vector], encoded: bool = False) -> Shredded:
        if fetched:
            self._hold(pages.joined(fetched))
        assert self._held is not None
        self._can_halve = rows.item(-1) - rows.item(0) > 1
        has_prefixes = self._held.encodings >> Encoding.DELTA_BYTE_ARRAY & 1
        if has_prefixes and (rows[0, 0] or len(rows) > 1) and self.carries_prefixes(self._footer):
            return self._read_from_start(rows)
        return self._read_rows(rows, encoded)

    def _read_rows(self, rows: RowRanges, encoded: bool) -> Shredded:
        return self._read_repeated(rows) if self._is_repeated else self._read_flat(rows, encoded)

    @staticmethod
    def carries_prefixes(footer: Footer) -> bool:
        """PARQUET-246: a DELTA_BYTE_ARRAY page may need the last value of the page before."""
        return footer.is_older("parquet-mr", 1, 8, 0)

    def _read_from_start(self, rows: RowRanges) -> Shredded:
        self._can_halve = False
        return self._read_rows(ranges.everything(int(rows[-1, 1])), False).select(self.leaf, rows)

    def _hold(self, data: Vector) -> None:
        found = pages.walk(data)
        kept, values, encodings = parquet_pages.survey(words(found), self._num_values)
        if kept < 0:
            raise CorruptFileError(f"the header of page {-1 - kept} is damaged")
        decoding.check_encodings(self.leaf, encodings)
        found = found[:kept]
        if kept and found["type"].item(0) == PageType.DICTIONARY_PAGE:
            if self._dictionary is None:
                self._dictionary = self._read_dictionary(data, found[:1])
            found = found[1:]
        if self.index is not None:
            if not parquet_index.number_rows(words(found), self._wanted_rows, self._is_repeated):
                raise CorruptFileError(_INDEX_MISMATCH)
        elif values > self._num_values:
            raise CorruptFileError(f"its pages hold {values:,} values, not {self._num_values:,}")
        self._held = _Held(data, found, values, encodings)

    def _hold_values(self, count: int) -> _Held:
        """Without an index, fetch more of the chunk until its first `count` values are held."""
        assert self._held is not None
        while self.index is None and self._held.values < count:
            data = self._held.data
            if len(data) >= self.length:
                raise CorruptFileError(
                    f"its pages end, or are damaged, after {self._held.values:,} values "
                    f"of {self._num_values:,}"
                )
            more = self.start + len(data), min(self.length - len(data), 2 * len(data))
            self._hold(pages.joined([data, *self._footer.file.fetch([more])]))
        return self._held

    def _read_dictionary(self, data: Vector, page: Vector) -> decoding.Entries:
        if page["encoding"].item(0) not in (Encoding.PLAIN, Encoding.PLAIN_DICTIONARY):
            raise CorruptFileError("its dictionary page is not PLAIN")
        if types.is_null(self.leaf.type):
            return decoding.NO_ENTRIES
        body = self._decompress(data, page)
        return decoding.read_plain(self.leaf, body, int(page["num_values"][0]), self._rules)

    def _decompress(self, data: Vector, chosen: Vector) -> Vector:
        if self.check_crcs:
            pages.check_crcs(data, chosen)
        return pages.decompress(data, chosen, self._codec)

    def _decompress_once(self, data: Vector, page: Vector) -> Vector:
        """Keep a giant page, which the next piece of the row group is likely to need too."""
        places = page[["levels", "at", "stop"]]
        if self._kept_page is None or self._kept_page[0] != page["start"].item():
            scratch = self._decompress(data, page)
            body = buffers.empty(len(scratch))
            body[:] = scratch
            self._kept_page = page["start"].item(), places.copy(), body
        places[:] = self._kept_page[1]
        return self._kept_page[2]

    def _choose(self, held: _Held, rows: RowRanges) -> tuple[Body, int]:
        """Decompress the pages that hold the rows; also give the values taken from them."""
        chosen = np.empty(len(held.pages), PAGE.dtype)
        count, values = parquet_pages.choose(
            words(held.pages), rows.ravel(), self._is_repeated, words(chosen)
        )
        chosen = chosen[:count]
        is_giant = count == 1 and chosen["uncompressed_size"].item() > _KEPT_PAGE_BYTES
        expand = self._decompress_once if is_giant and self.index is None else self._decompress
        return Body(expand(held.data, chosen), chosen, held.encodings), values

    def _read_flat(self, rows: RowRanges, encoded: bool) -> Shredded:
        body, count = self._choose(self._hold_values(int(rows[-1, 1])), rows)
        if len(rows) == 1:
            return self._decode(body, count, None, encoded)
        local = _renumbered(rows, body.pages["first_row"] + body.pages["skip"], body.pages["take"])
        return self._decode(body, count, None, encoded).select(self.leaf, local)

    def _read_repeated(self, rows: RowRanges) -> Shredded:
        if self.index is None:
            starts, first_row = self._scan_rows(int(rows[0, 0]), int(rows[-1, 1]))
            local = rows - first_row
        else:
            body, count = self._choose(self._hold_values(0), rows)
            starts = RowStarts(body, count, self.leaf.levels.depth)
            # A row that ran on into a page which is not fetched would lose its end.
            if (starts.started != body.pages["rows"]).any() or starts.is_mid_row.any():
                raise CorruptFileError(_INDEX_MISMATCH)
            local = _renumbered(rows, body.pages["first_row"], starts.started)
        most = _HALVED_BYTES // (self.leaf.arrow_width or 4) if self._can_halve else 2**31 - 1
        repetition = starts.narrow(local[0, 0], local[-1, 1], most)
        found = self._decode(starts.body, len(repetition), repetition, False)
        return found if len(rows) == 1 else found.select(self.leaf, local - local[0, 0])

    def _scan_rows(self, start: int, stop: int) -> tuple[RowStarts, int]:
        """Pages that hold all of the rows, and their first row.

        Only the levels tell where rows start, so guess how many pages it takes, and then check.
        """
        known = self._first_rows
        first = int(np.searchsorted(known, start, "right")) - 1
        page_values = self._hold_values(1).pages["first_row"]
        begin = int(page_values[first]) if first < len(page_values) else self._hold_values(1).values
        guess = (stop - known[first]) * self._num_values // self.rows * 33 // 32 + 1
        while True:
            end = self._num_values if stop == self.rows else min(begin + guess, self._num_values)
            body, count = self._choose(self._hold_values(end), np.array([[begin, end]]))
            starts = RowStarts(body, count, self.leaf.levels.depth)
            known[first + 1 :] = (known[first] + starts.started.cumsum()).tolist()
            is_last = begin + count == self._num_values
            if (is_last and known[-1] != self.rows) or (begin == 0 and starts.is_mid_row[0]):
                raise CorruptFileError(f"its repetition levels do not make {self.rows:,} rows")
            if is_last or known[-1] > stop:
                return starts, known[first]
            guess = 2 * count

    def _decode(self, body: Body, count: int, repetition: Vector | None, encoded: bool) -> Shredded:
        _, exists, present = self.leaf.levels
        definition = valid = None
        if present and not parquet_pages.pass_full_levels(body.data, words(body.pages), present):
            definition = buffers.empty(count)
            count = read_levels(body, True, present, definition)
            valid = _valid_slots(definition, count, exists, present)
        dictionary = self._dictionary or decoding.NO_ENTRIES
        if self._can_halve:
            body = body._replace(most_bytes=_HALVED_BYTES)
        values = decoding.read_values(
            self.leaf, body, count, valid, dictionary, self._rules, encoded
        )
        return Shredded(repetition, definition, values)


def _valid_slots(definition: Vector, values: int, exists: int, present: int) -> Vector | None:
    """A flag for each slot of a leaf's array; None if none of them is null."""
    if values == len(definition) or exists == present:
        return None
    if not exists:
        return definition if present == 1 else definition == present
    if np.count_nonzero(definition >= exists) == values:
        return None
    valid = buffers.empty(len(definition))
    return valid[
        : parquet_levels.undo_validity(definition, definition, 255, exists, present, valid)
    ]


def _renumbered(rows: RowRanges, starts: Vector, counts: Vector) -> RowRanges:
    """The rows' places among runs of `counts` rows from `starts`, when those are put together."""
    runs = starts.searchsorted(rows[:, 0], "right") - 1
    moved: RowRanges = rows + (counts.cumsum() - counts - starts)[runs, None]
    return moved


def estimated_bytes(leaf: Leaf, chunk: np.void) -> int:
    """Roughly what a chunk takes once it is decoded."""
    values = max(int(chunk["num_values"]), 0)
    if width := leaf.arrow_width:
        return values * width
    # Without size statistics, nothing tells how long a dictionary's strings are.
    text = int(chunk["string_bytes"])
    return 4 * values + (text if text >= 0 else max(int(chunk["uncompressed_size"]), 8 * values))
