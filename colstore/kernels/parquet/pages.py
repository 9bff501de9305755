"""Some of a column chunk's pages: checking their headers, choosing among them, expanding them."""

from __future__ import annotations

import cython
import numpy as np
from cython.cimports.colstore.kernels.parquet.shared import (
    DATA_PAGE,
    DATA_PAGE_V2,
    DICTIONARY_PAGE,
    PLAIN,
    PLAIN_DICTIONARY,
    Page,
    page_count,
)
from cython.cimports.libc.stdint import INT32_MAX, INT64_MIN, int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy

_PAGE_WORDS = cython.declare(int64_t, cython.sizeof(Page) // 8)
_WORD = cython.declare(object, np.dtype(np.int64))


@cython.cfunc
@cython.exceptval(check=False)
def _is_sound(page: cython.pointer[Page]) -> cython.bint:
    if not (0 <= page.num_values <= INT32_MAX and 0 <= page.uncompressed_size <= INT32_MAX):
        return False
    if page.type != DATA_PAGE_V2:
        page.definition_length = page.repetition_length = 0
        page.is_compressed = True
    size: int64_t = min(page.compressed_size, page.uncompressed_size)
    return (
        0 <= page.encoding < 64
        and 0 <= page.repetition_length <= size
        and 0 <= page.definition_length <= size - page.repetition_length
    )


@cython.final
@cython.no_gc
@cython.cclass
class Pages:
    """Page records as int64 `words`, and the `data` that they point into.

    That is the stored bytes at first, and the pages' bodies once they are expanded.
    """

    data = cython.declare(object, visibility="public")
    words = cython.declare(object, visibility="readonly")
    # How many values they hold; or, of chosen pages, how many are wanted.
    values = cython.declare(int64_t, visibility="readonly")
    # A bit for each encoding of their values.
    encodings = cython.declare(uint64_t, visibility="readonly")
    page: cython.pointer[Page]
    count: int64_t

    def __init__(self, data, words):
        held: int64_t[::1] = words
        self.data, self.words = data, words
        self.page = cython.cast(cython.pointer[Page], cython.address(held[0]))
        self.count = page_count(held.shape[0])

    def __len__(self) -> int:
        return self.count

    @cython.cfunc
    def _part(self, first: int64_t, stop: int64_t) -> Pages:
        part: Pages = Pages.__new__(Pages)
        part.data, part.words = self.data, self.words[first * _PAGE_WORDS : stop * _PAGE_WORDS]
        part.page, part.count = self.page + first, stop - first
        return part

    @cython.cfunc
    @cython.exceptval(check=False)
    def _total_taken(self) -> cython.void:
        i: int64_t
        for i in range(self.count):
            self.values += self.page[i].take
            self.encodings |= cython.cast(uint64_t, 1) << self.page[i].encoding

    def survey(self, limit: int64_t) -> tuple:
        """Check the headers of the pages that hold the first `limit` values.

        Returns the number of a bad page or -1, the dictionary page if any, and the data pages.
        All their values are wanted, and their rows are numbered as if each value were one.
        """
        page = self.page
        kept: int64_t = 0
        values: int64_t = 0
        i: int64_t
        for i in range(self.count):
            is_data: cython.bint = page[i].type == DATA_PAGE or page[i].type == DATA_PAGE_V2
            if is_data and values >= limit:
                break
            if not is_data and (page[i].type != DICTIONARY_PAGE or values >= limit):
                continue
            if not _is_sound(page + i) or (kept and not is_data):
                return i, None, None
            if is_data and page[i].num_values == 0:
                continue
            if not is_data and page[i].encoding == PLAIN_DICTIONARY:  # Its name in old files.
                page[i].encoding = PLAIN
            page[i].first_row, page[i].rows = values, page[i].num_values if is_data else 0
            page[i].skip, page[i].take = 0, page[i].num_values
            values += page[i].rows
            page[kept] = page[i]
            kept += 1
        dictionary: Pages = None
        if kept and page.type == DICTIONARY_PAGE:
            dictionary = self._part(0, 1)
            dictionary._total_taken()
        data_pages: Pages = self._part(dictionary is not None, kept)
        data_pages._total_taken()
        return -1, dictionary, data_pages

    def number_rows(self, spans: list, is_repeated: cython.bint) -> bool:
        """Give each page the (first row, rows) that an index says. False if it cannot have them."""
        page = self.page
        if self.count != len(spans):
            return False
        for first_row, rows in spans:
            if not is_repeated and page.rows != rows:
                return False
            page.first_row, page.rows = first_row, rows
            page += 1
        return True

    def choose(self, ranges: cython.const[int64_t][:, :], whole: cython.bint) -> Pages:
        """Copies of the pages that hold any of the rows.

        Each takes its values from the first wanted row to the last, or all of them if `whole`.
        """
        chosen: Pages = Pages(self.data, np.empty(self.count * _PAGE_WORDS, _WORD))
        out = chosen.page
        first: int64_t = 0
        i: int64_t
        for i in range(self.count):
            start: int64_t = self.page[i].first_row
            stop: int64_t = start + self.page[i].rows
            while first < ranges.shape[0] and ranges[first, 1] <= start:
                first += 1
            if first == ranges.shape[0] or ranges[first, 0] >= stop:
                continue
            last: int64_t = first
            while last + 1 < ranges.shape[0] and ranges[last + 1, 0] < stop:
                last += 1
            out[0] = self.page[i]
            if not whole:
                out.skip = max(ranges[first, 0] - start, 0)
                out.take = min(ranges[last, 1], stop) - start - out.skip
            out += 1
        if out - chosen.page < self.count:
            chosen = chosen._part(0, out - chosen.page)
        chosen._total_taken()
        return chosen

    def by_encoding(self) -> list:
        """The runs of pages that have one encoding."""
        runs: list = []
        first: int64_t = 0
        i: int64_t
        for i in range(1, self.count + 1):
            if i == self.count or self.page[i].encoding != self.page[first].encoding:
                run: Pages = self._part(first, i)
                run._total_taken()
                runs.append(run)
                first = i
        return runs

    def longest_reach(self) -> int:
        """The most values that any one page skips and takes."""
        reach: int64_t = 0
        i: int64_t
        for i in range(self.count):
            reach = max(reach, self.page[i].skip + self.page[i].take)
        return reach

    def checksummed_bodies(self) -> list:
        """For each page that has a CRC: where its stored bytes start and stop, and that CRC."""
        page = self.page
        bodies: list = []
        for _ in range(self.count):
            if page.crc != INT64_MIN:
                crc: uint32_t = cython.cast(uint32_t, page.crc)
                bodies.append((page.end, page.end + page.compressed_size, crc))
            page += 1
        return bodies

    def lay_out(self, has_codec: cython.bint) -> tuple:
        """Give each body its place: first all that the codec expands, then all that it does not.

        Returns the sizes of the former before and after it is expanded, and of everything; or -1s
        if a page is shorter than it claims.
        """
        page = self.page
        packed: int64_t = 0
        size: int64_t = 0
        levels: int64_t
        i: int64_t
        for i in range(self.count):
            levels = page[i].repetition_length + page[i].definition_length
            if not has_codec or page[i].uncompressed_size == levels:
                page[i].is_compressed = False
            if page[i].is_compressed:
                packed += page[i].compressed_size - levels
                page[i].at = size
                page[i].stop = size = size + page[i].uncompressed_size - levels
        expanded: int64_t = size
        for i in range(self.count):
            page[i].levels = size
            size += page[i].repetition_length + page[i].definition_length
            if not page[i].is_compressed:
                if page[i].compressed_size < page[i].uncompressed_size:
                    return -1, -1, -1
                page[i].at = size
                page[i].stop = size = page[i].levels + page[i].uncompressed_size
        return packed, expanded, size

    def gather(self, out: uint8_t[::1], packed: uint8_t[::1]) -> None:
        """Copy what is not compressed to its place in `out`, and the rest to any `packed`."""
        data: cython.const[uint8_t][::1] = self.data
        page = self.page
        to = cython.address(packed[0])
        with cython.nogil:
            for _ in range(self.count):
                body = cython.address(data[page.end])
                plain: int64_t = page.repetition_length + page.definition_length
                if not page.is_compressed:
                    plain = page.uncompressed_size
                elif packed.shape[0]:
                    memcpy(to, body + plain, page.compressed_size - plain)
                    to += page.compressed_size - plain
                memcpy(cython.address(out[page.levels]), body, plain)
                page += 1

    def expand(self, decompress, out):
        """Have `decompress` put each compressed body at its place in `out`.

        For the first that it leaves short, returns the bytes that it gave and those claimed.
        """
        stored, room = memoryview(self.data), memoryview(out)
        page = self.page
        for _ in range(self.count):
            if page.is_compressed:
                start: int64_t = page.end + page.repetition_length + page.definition_length
                body = stored[start : page.end + page.compressed_size]
                found: int64_t = decompress(body, room[page.at : page.stop])
                if found != page.stop - page.at:
                    return found, page.stop - page.at
            page += 1
        return None


def plain_page(data, count: int64_t) -> Pages:
    """Bare PLAIN values, as an expanded page."""
    pages: Pages = Pages(data, np.zeros(_PAGE_WORDS, _WORD))
    pages.page.encoding, pages.page.stop, pages.page.take = PLAIN, len(data), count
    pages._total_taken()
    return pages
