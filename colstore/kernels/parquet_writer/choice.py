"""Choosing a chunk's encoding: by rule for a small batch, by compressing samples for a large one.

The first batch with values decides. A dictionary is used until it is full, and then never again.
An encoding that the options name is taken untried.
"""

import cython
from cython import address, pointer
from cython.cimports.colstore.kernels.common.growing import reuse
from cython.cimports.colstore.kernels.common.machine import bit_width
from cython.cimports.colstore.kernels.common.views import Values, slice_of, views_of
from cython.cimports.colstore.kernels.parquet.shared import (
    BYTE_STREAM_SPLIT,
    DELTA_BINARY_PACKED,
    DELTA_BYTE_ARRAY,
    DELTA_LENGTH_BYTE_ARRAY,
    PLAIN,
    PLAIN_DICTIONARY,
    RLE_DICTIONARY,
)
from cython.cimports.colstore.kernels.parquet_writer.dictionary import (
    merge_entries,
    number_values,
    plain_size,
)
from cython.cimports.colstore.kernels.parquet_writer.encodings import check_text, put_values
from cython.cimports.colstore.kernels.parquet_writer.pages import compress_body, put_indices
from cython.cimports.colstore.kernels.parquet_writer.records import (
    BOOLEAN,
    BYTE_ARRAY,
    DOUBLE,
    FLOAT,
    Chunk,
    Column,
    Method,
    Plan,
    Scratch,
    Settings,
    Shredded,
    is_integer,
)
from cython.cimports.libc.stdint import INT64_MAX, int64_t, uint32_t

# A method, and its size for all of a batch's values times a handicap for being slower.
Trial = cython.struct(method=Method, size=cython.double)

# Beyond 16-bit indices a dictionary seldom pays, and every lookup of one row must read it all.
_MOST_ENTRIES = cython.declare(int64_t, 1 << 16)
# A dictionary page's header, frame, checksum and metadata.
_DICTIONARY_OVERHEAD = cython.declare(int64_t, 64)
# With fewer values, trials would take a large share of the time.
_LEAST_TRIED = cython.declare(int64_t, 1 << 15)
_SAMPLE_VALUES = cython.declare(int64_t, 4096)
_SAMPLE_BYTES = cython.declare(int64_t, 64 << 10)
# Strings that each come this many times keep their dictionary, which queries then keep encoded.
_CLEAR_WIN = cython.declare(int64_t, 16)
_UNTRIED = cython.declare(cython.double, 1e300)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _keep_better(best: pointer[Trial], method: Method, size: cython.double) -> cython.void:
    if size < best.size:
        best.method, best.size = method, size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sample(leaf: Plan, values: Column) -> Values:
    """A run from the middle."""
    sample: Values = slice_of(
        values, values.count // 2, min(_SAMPLE_VALUES, (values.count + 1) // 2)
    )
    while sample.count > 1 and plain_size(leaf, address(sample)) > _SAMPLE_BYTES:
        sample.count //= 2
    return sample


@cython.cfunc
@cython.nogil
def _try_values(
    best: pointer[Trial],
    method: Method,
    handicap: cython.double,
    leaf: Plan,
    options: Settings,
    values: Column,
    scratch: pointer[Scratch],
) -> cython.int:
    sample: Values = _sample(leaf, values)
    scratch.body.size = 0
    put_values(scratch, leaf, method, address(sample))
    size: int64_t = compress_body(scratch, options, method)
    _keep_better(best, method, handicap * size * values.count / sample.count)
    return 0


@cython.cfunc
@cython.nogil
def _try_direct(
    best: pointer[Trial], leaf: Plan, options: Settings, values: Column, scratch: pointer[Scratch]
) -> cython.int:
    """Try each encoding that needs no dictionary, and that the chosen readers know."""
    is_number: cython.bint = is_integer(leaf) or leaf.physical == FLOAT or leaf.physical == DOUBLE
    if is_number and options.fast_codec != options.codec:
        _try_values(best, Method(PLAIN, False, True), 0.99, leaf, options, values, scratch)
    _try_values(best, Method(PLAIN, False, False), 1, leaf, options, values, scratch)
    if not options.is_latest or leaf.is_category:
        return 0
    if is_integer(leaf):
        method: Method = Method(DELTA_BINARY_PACKED, False, True)
        _try_values(best, method, 1, leaf, options, values, scratch)
        # Trino refuses widths of over 9 and 17 bits for 8- and 16-bit integers.
        if options.is_compressed and not leaf.is_narrow:
            method.is_aligned = True
            _try_values(best, method, 1.02, leaf, options, values, scratch)
    if is_number and options.is_compressed:
        method = Method(BYTE_STREAM_SPLIT, False, False)
        _try_values(best, method, 1.02, leaf, options, values, scratch)
    if leaf.physical == BYTE_ARRAY:
        method = Method(DELTA_LENGTH_BYTE_ARRAY, False, False)
        _try_values(best, method, 1, leaf, options, values, scratch)
        method.encoding = DELTA_BYTE_ARRAY
        _try_values(best, method, 1.1, leaf, options, values, scratch)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _direct_by_rule(leaf: Plan, options: Settings) -> Method:
    if options.is_latest and not leaf.is_category:
        if is_integer(leaf):
            return Method(DELTA_BINARY_PACKED, False, True)
        if leaf.physical == BYTE_ARRAY:
            return Method(DELTA_LENGTH_BYTE_ARRAY, False, False)
    return Method(PLAIN, False, is_integer(leaf))


@cython.cfunc
@cython.nogil
def _choose_direct(
    chunk: pointer[Chunk], leaf: Plan, options: Settings, values: Column, scratch: pointer[Scratch]
) -> cython.double:
    """Set the chunk's method for pages with no dictionary. Returns its size, if it was tried."""
    best: Trial = Trial(_direct_by_rule(leaf, options), _UNTRIED)
    if values.count >= _LEAST_TRIED:
        _try_direct(address(best), leaf, options, values, scratch)
    chunk.direct_method, chunk.has_direct_method = best.method, True
    return best.size


@cython.cfunc
@cython.nogil
def _choose_index_width(
    chunk: pointer[Chunk], options: Settings, rows: pointer[Shredded], scratch: pointer[Scratch]
) -> cython.double:
    """Set the chunk's method for indices. Returns their size, if it was tried."""
    # Packed bits gain from entropy coding, and hardly at all from a longer search.
    method: Method = Method(PLAIN_DICTIONARY if options.is_legacy else RLE_DICTIONARY, False, True)
    best: Trial = Trial(method, _UNTRIED)
    is_aligned: cython.int
    for is_aligned in range(1 + options.is_compressed if rows.count >= _LEAST_TRIED else 0):
        method.is_aligned, scratch.body.size = is_aligned, 0
        put_indices(scratch, options, rows, method, rows.count // 2, _SAMPLE_VALUES)
        size: cython.double = compress_body(scratch, options, method) * (
            0.99 if is_aligned else 0.97
        )
        _keep_better(address(best), method, size * rows.count / _SAMPLE_VALUES)
    chunk.index_method, chunk.has_index_method = best.method, True
    return best.size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _index_bits(entries: int64_t) -> cython.int:
    return bit_width(max(entries - 1, 1))  # Some readers fail on a width of zero.


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _saves_plain_bytes(leaf: Plan, rows: pointer[Shredded], plain: int64_t) -> cython.bint:
    indices: int64_t = rows.count * _index_bits(rows.entries.count) // 8
    return plain_size(leaf, address(rows.entries)) + indices + _DICTIONARY_OVERHEAD < plain


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _needs_dictionary(leaf: Plan, options: Settings) -> cython.bint:
    """fastparquet silently drops PLAIN strings in lists and maps, so those have one if it fits."""
    return leaf.is_text and leaf.max_repetition > 0 and not options.is_latest


@cython.cfunc
@cython.nogil
def _wins_trial(
    chunk: pointer[Chunk],
    leaf: Plan,
    options: Settings,
    rows: pointer[Shredded],
    scratch: pointer[Scratch],
) -> cython.int:
    """Whether a new dictionary beats the other encodings. In a small batch it does untried."""
    indices: cython.double = _choose_index_width(chunk, options, rows, scratch)
    is_clear: cython.bint = leaf.physical == BYTE_ARRAY or _CLEAR_WIN * indices < rows.count
    if indices == _UNTRIED or (is_clear and _CLEAR_WIN * chunk.entry_count < rows.count):
        return True
    # `merge_entries` left the entries there, sorted.
    entries: Values = Values(scratch.text.data, chunk.entry_count, rows.entries.width)
    page: Trial = Trial(chunk.index_method, _UNTRIED)
    _try_values(
        address(page),
        Method(PLAIN, False, is_integer(leaf)),
        1,
        leaf,
        options,
        address(entries),
        scratch,
    )
    return indices + page.size <= _choose_direct(
        chunk, leaf, options, address(rows.values), scratch
    )


@cython.cfunc
@cython.nogil
def _use_dictionary(
    chunk: pointer[Chunk],
    leaf: Plan,
    options: Settings,
    rows: pointer[Shredded],
    scratch: pointer[Scratch],
    plain: int64_t,
) -> cython.int:
    """Whether the rows, which take `plain` bytes, now have indices into the chunk's dictionary."""
    is_needed: cython.bint = _needs_dictionary(leaf, options) or options.encoding == RLE_DICTIONARY
    must_pay: cython.bint = not chunk.has_dictionary and not is_needed
    most: int64_t = options.dictionary_size // (leaf.width or 4)
    most = most if is_needed else min(most, _MOST_ENTRIES)
    if must_pay and options.codes_entropy:  # Such a codec does as well where few values repeat.
        most = min(most, rows.count // 2)
    if not number_values(rows, options, scratch, most):
        return False
    if must_pay and not _saves_plain_bytes(leaf, rows, plain):
        return False
    if not merge_entries(
        chunk, leaf, rows, scratch, False, options.by_frequency, options.dictionary_size
    ):
        return False
    rows.index_bits = _index_bits(chunk.entry_count)
    if must_pay and not _wins_trial(chunk, leaf, options, rows, scratch):
        chunk.entry_count = chunk.dictionary.size = 0
        return False
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _category_text_size(rows: pointer[Shredded]) -> int64_t:
    size: int64_t = 0
    i: int64_t
    for i in range(rows.count):
        size += views_of(address(rows.entries))[rows.indices[i]].length
    return size


@cython.cfunc
@cython.nogil
def _use_categories(
    chunk: pointer[Chunk], leaf: Plan, rows: pointer[Shredded], scratch: pointer[Scratch]
) -> cython.int:
    """An Arrow dictionary's entries and their order are data, which no limit may drop."""
    merge_entries(chunk, leaf, rows, scratch, True, False, INT64_MAX)
    rows.index_bits = _index_bits(chunk.entry_count)
    if leaf.physical == BYTE_ARRAY:
        chunk.text_size += _category_text_size(rows)
    return 0


def choose_method(
    chunk: pointer[Chunk],
    leaf: Plan,
    options: Settings,
    rows: pointer[Shredded],
    scratch: pointer[Scratch],
) -> cython.int:
    """Set the rows' method, and their indices if it is the dictionary's."""
    may_use: cython.bint = options.use_dictionary and leaf.physical != BOOLEAN
    if options.encoding == RLE_DICTIONARY:
        encoding: cython.int = PLAIN_DICTIONARY if options.is_legacy else RLE_DICTIONARY
        chunk.index_method = Method(encoding, options.is_aligned, False)
        chunk.has_index_method = True
    elif options.encoding >= PLAIN:
        chunk.direct_method = Method(options.encoding, options.is_aligned, False)
        chunk.has_direct_method = chunk.gave_up_dictionary = True
    may_use = may_use and not chunk.gave_up_dictionary
    if rows.indices:
        _use_categories(chunk, leaf, rows, scratch)
    elif rows.count:
        plain: int64_t = plain_size(leaf, address(rows.values))
        chunk.text_size += plain - 4 * rows.count
        if not (may_use and _use_dictionary(chunk, leaf, options, rows, scratch, plain)):
            chunk.gave_up_dictionary, rows.indices = True, cython.NULL
    elif may_use and (chunk.has_dictionary or _needs_dictionary(leaf, options)):
        # Readers can filter by a dictionary only if every page uses it, even one with no values.
        rows.indices = cython.cast(pointer[uint32_t], reuse(address(rows.place_bytes), 0))
        rows.entries, rows.index_bits = Values(cython.NULL, 0, 4), _index_bits(chunk.entry_count)
    else:
        rows.method = Method(PLAIN, False, True)
        return 0

    if rows.indices and not chunk.has_index_method:
        _choose_index_width(chunk, options, rows, scratch)
    if not rows.indices and not chunk.has_direct_method:
        _choose_direct(chunk, leaf, options, address(rows.values), scratch)
    if rows.indices and leaf.is_text:
        check_text(address(rows.entries), address(scratch.packed))
    chunk.has_dictionary |= rows.indices != cython.NULL
    rows.method = chunk.index_method if rows.indices else chunk.direct_method
    return 0
