"""Starting a read again when a timestamp turns out not to fit nanoseconds."""

from collections.abc import Callable
from typing import TypeVar

from colstore.errors import TimestampRangeError

Result = TypeVar("Result")


def with_timestamp_restart(run: Callable[[frozenset[str]], Result]) -> Result:
    """Call `run` with the columns to read as microseconds, adding each that proves to need it."""
    columns: frozenset[str] = frozenset()
    while True:
        try:
            return run(columns)
        except TimestampRangeError as error:
            if error.column in columns:
                raise
            columns |= {error.column}
