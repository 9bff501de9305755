"""Refusing an append after which no unit would hold all of a column's timestamps.

A table of nanoseconds takes dates beyond their range, and is then read in microseconds. That works
only while no value in the column has a finer digit.
"""

from collections.abc import Iterable
from contextlib import closing, suppress
from typing import NamedTuple

import pyarrow as pa

from colstore.errors import SchemaError, TimestampRangeError
from colstore.formats.protocols import Inference
from colstore.io import Location
from colstore.table.metadata.definition import Definition
from colstore.table.read.dataset import Dataset, open_dataset
from colstore.table.read.scan import Scan
from colstore.table.schema.conform import conform
from colstore.table.schema.names import Names
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps, has_nanoseconds, nanosecond_columns

_LAST_MICROSECOND = (2**63 - 1) // 1000
"""The last that nanoseconds reach."""


class Extreme(NamedTuple):
    """A column whose new rows have dates beyond nanoseconds' range, or else nanosecond digits."""

    column: str
    is_far: bool


def extremes_of(rows: pa.Table, fields: Iterable[pa.Field]) -> set[Extreme]:
    """`fields` are the table's nanosecond columns, which `rows` may have in a coarser unit."""
    found = set()
    for field in fields:
        try:
            if has_nanoseconds(conform(rows[field.name], field)):
                found.add(Extreme(field.name, is_far=False))
        except TimestampRangeError:
            found.add(Extreme(field.name, is_far=True))
    return found


def watched_fields(table: Definition) -> tuple[pa.Field, ...]:
    return tuple(map(table.schema.field, nanosecond_columns(table.data_schema)))


def check_old_rows(
    root: Location, stated: Definition | None, extremes: Iterable[Extreme], threads: int | None
) -> None:
    """Refuse new rows with one extreme if the table's rows have the other."""
    inference, workers = Inference(threads=threads), Workers(threads)
    for name, is_far in sorted(extremes):
        timestamps = Timestamps(None if is_far else "us")
        with closing(
            open_dataset(root, definition=stated, timestamps=timestamps, inference=inference)
        ) as old:
            if (index := Names(old.schema).index(name)) is None:
                continue
            if (_has_digits if is_far else _has_far_dates)(old, old.schema.field(index), workers):
                raise SchemaError(
                    f"{root}: column {name!r} would have both nanoseconds and dates outside the "
                    "years 1677 to 2262, which no unit holds, so nothing was written; round the "
                    "nanoseconds to microseconds, or use an earlier date"
                )


def _has_digits(old: Dataset, field: pa.Field, workers: Workers) -> bool:
    scan = Scan(old, [field.name], workers=workers)
    with suppress(TimestampRangeError), closing(scan.tables()) as tables:
        return any(has_nanoseconds(table.column(0)) for table in tables)
    return False


def _has_far_dates(old: Dataset, field: pa.Field, workers: Workers) -> bool:
    """Zone maps answer this for most files. Timestamps inside other types are not looked at."""
    from colstore.expr.functions import call
    from colstore.expr.tree import Column, literal

    if not pa.types.is_timestamp(field.type):
        return False
    column, kind = Column(field.name, field.type), pa.timestamp("us", field.type.tz)
    last, first = literal(_LAST_MICROSECOND, kind), literal(-_LAST_MICROSECOND, kind)
    is_far = call("or", call(">", column, last), call("<", column, first))
    try:
        return Scan(old, [], is_far, limit=1, workers=workers).count_rows() > 0
    except TimestampRangeError:
        return True
