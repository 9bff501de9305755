"""Exact casts of ISO 8601 and C spellings, for the types and values that `plain` does not take."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore.errors import SchemaError
from colstore.io import ScanStats

Cast = Callable[[pa.Array], pa.Array]
"""Raises one of MISFIT if any value does not fit."""
MISFIT = (pa.ArrowInvalid, SchemaError)


def cast_strings(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if types.is_null(kind):
        return values
    if types.is_time(kind):
        moments = pc.binary_join_element_wise("1970-01-01", values, " ")
        return moments.cast(pa.timestamp(kind.unit)).cast(kind)
    if types.is_integer(kind) or types.is_duration(kind):
        try:
            return values.cast(kind if types.is_integer(kind) else pa.int64())
        except pa.ArrowInvalid:  # A spreadsheet may write 12 as 12.0.
            return values.cast(pa.decimal128(38, 0))
    if types.is_timestamp(kind):
        # A value with no offset is in UTC, and so is a column with no zone.
        values = pc.replace_substring_regex(values, r"^([-0-9]{10})$", r"\1 00:00")
        values = pc.replace_substring_regex(values, r"^([-0-9]{10}[ T][0-9:.]+)$", r"\1Z")
        return values.cast(pa.timestamp(kind.unit, "UTC")).view(kind)
    return values.cast(kind)


def fits(cast: Cast, strings: pa.Array) -> bool:
    try:
        cast(strings)
    except MISFIT:
        return False
    return True


def misfits(cast: Cast, strings: pa.Array, first: int = 0) -> Iterator[int]:
    """The positions of the values that do not fit, in order, by bisection."""
    if fits(cast, strings):
        return
    if len(strings) == 1:
        yield first
        return
    half = len(strings) // 2
    yield from misfits(cast, strings[:half], first)
    yield from misfits(cast, strings[half:], first + half)


def cast_leniently(cast: Cast, strings: pa.Array, stats: ScanStats) -> pa.Array:
    """The values, with NULL for each that does not fit. `stats` counts those."""
    distinct = strings.dictionary_encode()
    is_bad = np.zeros(len(distinct.dictionary), bool)
    is_bad[list(misfits(cast, distinct.dictionary))] = True
    entries = distinct.dictionary.take(pa.array(np.arange(len(is_bad)), mask=is_bad))
    kept = entries.take(distinct.indices)
    stats.add(malformed_values=kept.null_count - strings.null_count)
    return cast(kept)
