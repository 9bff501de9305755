"""Reading some rows of one column chunk: the bytes that they need, their levels and values."""

import numpy as np
from pyarrow import types

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.errors import CorruptFileError, UnsupportedError
from colstore.expr import ranges
from colstore.expr.zones import RowRanges
from colstore.formats.parquet import compression
from colstore.formats.parquet.footer import Footer, chunk_range
from colstore.formats.parquet.nesting import Shredded
from colstore.formats.parquet.read import decoding, pages
from colstore.formats.parquet.read.levels import RowStarts, read_levels
from colstore.formats.parquet.read.page_index import OffsetIndex
from colstore.formats.parquet.read.pages import records
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Encoding
from colstore.formats.parquet.thrift import Record
from colstore.formats.parquet.times import TimeRules
from colstore.kernels.parquet import level_runs, levels
from colstore.kernels.parquet.pages import Pages

_FIRST_FETCH_BYTES = 128 << 10
_KEPT_PAGE_BYTES = 16 << 20
# No footer need say that a few rows hold most of the values, or that a dictionary's are long.
_HALVED_BYTES = 256 << 20
_INDEX_MISMATCH = "its pages do not match its offset index"
_PREFIXED = decoding.mask_of(Encoding.DELTA_BYTE_ARRAY)


class ChunkReader:
    """Call `byte_ranges`, fetch them, and call `read`; then again for any later rows."""

    index: OffsetIndex | None = None
    """Set it to fetch only the pages that are needed."""
    _dictionary: decoding.Entries | None = None
    _held: Pages | None = None
    _wanted_rows: list[tuple[int, int]]
    _can_halve = False
    _kept_page: tuple[int, Vector, Vector] | None = None
    # Without an index, the rows of a repeated column's pages are learnt as they are read.
    _first_rows: list[int] | None = None

    def __init__(
        self, footer: Footer, leaf: Leaf, chunk: Record, rows: int, rules: TimeRules
    ) -> None:
        self.leaf, self.rows, self._is_repeated = leaf, rows, leaf.levels.depth > 0
        self.start, self.length = chunk_range(chunk)
        self.check_crcs = not footer.file.has_checksums
        self._footer, self._rules, self._num_values = footer, rules, chunk["num_values"]
        self._check(chunk)
        self._codec = compression.page_codec(chunk["codec"])
        if footer.miscounts_chunks:
            self.length = max(
                self.length, min(self.length + 100, footer.file.data_end - self.start)
            )

    def _check(self, chunk: Record) -> None:
        if chunk["file_path_length"] > 0:
            raise UnsupportedError("its data is in another file; read the data files themselves")
        if chunk["type"] != self.leaf.physical or self.start < 0 or self.length < 0:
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
        start = self.start if self._dictionary is None else None
        wanted, self._wanted_rows = self.index.find_pages(rows, start)
        return wanted

    def read(self, rows: RowRanges, fetched: Vector | None, encoded: bool = False) -> Shredded:
        """`fetched` is the bytes of `byte_ranges` one after another, if there were any."""
        if fetched is not None:
            self._hold(fetched)
        assert self._held is not None
        self._can_halve = rows.item(-1) - rows.item(0) > 1
        has_prefixes = self._held.encodings & _PREFIXED
        if has_prefixes and (rows[0, 0] or len(rows) > 1) and self._footer.carries_prefixes:
            return self._read_from_start(rows)
        found = self._read_rows(rows, encoded)
        if self.index is not None:  # The next rows will have their own pages fetched.
            self._held = None
        return found

    def _read_rows(self, rows: RowRanges, encoded: bool) -> Shredded:
        return self._read_repeated(rows) if self._is_repeated else self._read_flat(rows, encoded)

    def _read_from_start(self, rows: RowRanges) -> Shredded:
        self._can_halve = False
        return self._read_rows(ranges.everything(int(rows[-1, 1])), False).select(self.leaf, rows)

    def _hold(self, data: Vector) -> None:
        bad, dictionary, found = pages.walk(data).survey(self._num_values)
        if bad >= 0:
            raise CorruptFileError(f"the header of page {bad} is damaged")
        decoding.check_encodings(self.leaf, found.encodings)
        if dictionary is not None and self._dictionary is None:
            self._dictionary = self._read_dictionary(dictionary)
        if self.index is not None:
            if not found.number_rows(self._wanted_rows, self._is_repeated):
                raise CorruptFileError(_INDEX_MISMATCH)
        elif found.values > self._num_values:
            raise CorruptFileError(
                f"its pages hold {found.values:,} values, not {self._num_values:,}"
            )
        self._held = found

    def _hold_values(self, count: int) -> Pages:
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
            self._hold(buffers.joined([data, *self._footer.file.fetch([more])]))
        return self._held

    def _read_dictionary(self, page: Pages) -> decoding.Entries:
        if page.encodings != decoding.PLAIN:
            raise CorruptFileError("its dictionary page is not PLAIN")
        if types.is_null(self.leaf.type):
            return decoding.NO_ENTRIES
        self._decompress(page, self.leaf.is_decoded_in_place)
        return decoding.read_plain(self.leaf, page, self._rules)

    def _decompress(self, chosen: Pages, is_kept: bool = False) -> None:
        if self.check_crcs:
            pages.check_crcs(chosen)
        pages.decompress(chosen, self._codec, is_kept)

    def _decompress_once(self, page: Pages) -> None:
        """Keep a giant page, which the next piece of the row group is likely to need too."""
        record = records(page)
        start, places = record["start"].item(), record[["levels", "at", "stop"]]
        if self._kept_page is None or self._kept_page[0] != start:
            self._decompress(page, is_kept=True)
            self._kept_page = start, places.copy(), page.data
        _, places[:], page.data = self._kept_page

    def _choose(self, held: Pages, rows: RowRanges) -> Pages:
        """The pages that hold the rows, decompressed."""
        chosen = held.choose(rows, self._is_repeated)
        is_alone = self.index is None and len(chosen) == 1
        if is_alone and records(chosen)["uncompressed_size"].item() > _KEPT_PAGE_BYTES:
            self._decompress_once(chosen)
        else:
            self._decompress(chosen)
        return chosen

    def _read_flat(self, rows: RowRanges, encoded: bool) -> Shredded:
        body = self._choose(self._hold_values(rows.item(-1)), rows)
        if len(rows) == 1:
            return self._decode(body, body.values, None, encoded)
        found = records(body)
        local = _renumbered(rows, found["first_row"] + found["skip"], found["take"])
        return self._decode(body, body.values, None, encoded).select(self.leaf, local)

    def _read_repeated(self, rows: RowRanges) -> Shredded:
        if self.index is None:
            starts, first_row = self._scan_rows(int(rows[0, 0]), int(rows[-1, 1]))
            local = rows - first_row
        else:
            body = self._choose(self._hold_values(0), rows)
            starts, found = RowStarts(body, self.leaf.levels.depth), records(body)
            # A row that ran on into a page which is not fetched would lose its end.
            if (starts.started != found["rows"]).any() or starts.is_mid_row.any():
                raise CorruptFileError(_INDEX_MISMATCH)
            local = _renumbered(rows, found["first_row"], starts.started)
        most = _HALVED_BYTES // (self.leaf.arrow_width or 4) if self._can_halve else 2**31 - 1
        repetition = starts.narrow(local[0, 0], local[-1, 1], most)
        read = self._decode(starts.body, len(repetition), repetition, False)
        return read if len(rows) == 1 else read.select(self.leaf, local - local[0, 0])

    def _scan_rows(self, start: int, stop: int) -> tuple[RowStarts, int]:
        """Pages that hold all of the rows, and their first row.

        Only the levels tell where rows start, so guess how many pages it takes, and then check.
        """
        known = self._first_rows = self._first_rows or [0]
        first = int(np.searchsorted(known, start, "right")) - 1
        page_values = records(self._hold_values(1))["first_row"]
        begin = int(page_values[first]) if first < len(page_values) else self._hold_values(1).values
        guess = (stop - known[first]) * self._num_values // self.rows * 33 // 32 + 1
        while True:
            end = self._num_values if stop == self.rows else min(begin + guess, self._num_values)
            body = self._choose(self._hold_values(end), np.array([[begin, end]]))
            starts = RowStarts(body, self.leaf.levels.depth)
            known[first + 1 :] = (known[first] + starts.started.cumsum()).tolist()
            is_last = begin + body.values == self._num_values
            if (is_last and known[-1] != self.rows) or (begin == 0 and starts.is_mid_row[0]):
                raise CorruptFileError(f"its repetition levels do not make {self.rows:,} rows")
            if is_last or known[-1] > stop:
                return starts, known[first]
            guess = 2 * body.values

    def _decode(
        self, body: Pages, count: int, repetition: Vector | None, encoded: bool
    ) -> Shredded:
        _, exists, present = self.leaf.levels
        definition = valid = None
        if present and not level_runs.pass_full_levels(body.data, body.words, present):
            definition = buffers.empty(count)
            count = read_levels(body, True, present, definition)
            valid = _valid_slots(definition, count, exists, present)
        dictionary = self._dictionary or decoding.NO_ENTRIES
        most_bytes = _HALVED_BYTES if self._can_halve else limits.VALUE_BYTES
        values = decoding.read_values(
            self.leaf, body, count, valid, dictionary, self._rules, encoded, most_bytes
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
    return valid[: levels.undo_validity(definition, definition, 255, exists, present, valid)]


def _renumbered(rows: RowRanges, starts: Vector, counts: Vector) -> RowRanges:
    """The rows' places among runs of `counts` rows from `starts`, when those are put together."""
    runs = starts.searchsorted(rows[:, 0], "right") - 1
    moved: RowRanges = rows + (counts.cumsum() - counts - starts)[runs, None]
    return moved


def estimated_bytes(leaf: Leaf, chunk: Record) -> int:
    """Roughly what a chunk takes once it is decoded."""
    values = max(chunk["num_values"], 0)
    if width := leaf.arrow_width:
        return values * width
    # Without size statistics, nothing tells how long a dictionary's strings are.
    text = chunk["string_bytes"]
    return 4 * values + (text if text >= 0 else max(chunk["uncompressed_size"], 8 * values))
