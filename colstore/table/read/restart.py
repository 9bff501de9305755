"""Starting a read again: when a timestamp does not fit nanoseconds, or a file has changed."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from colstore.errors import ColstoreError, TimestampRangeError
from colstore.expr.precision import with_microsecond_retry

_ATTEMPTS = 5

Result = TypeVar("Result")


def with_timestamp_restart(run: Callable[[frozenset[str]], Result]) -> Result:
    """Call `run` with the columns to read as microseconds, adding each that proves to need it.

    Expressions that `run` binds turn to microseconds too, if one of them needs the range.
    """
    return with_microsecond_retry(lambda: _with_columns_restart(run))


def _with_columns_restart(run: Callable[[frozenset[str]], Result]) -> Result:
    columns: frozenset[str] = frozenset()
    while True:
        try:
            return run(columns)
        except TimestampRangeError as error:
            if error.column in columns:
                raise
            columns |= {error.column}


class FileChangedError(ColstoreError):
    """A file is no longer the one that was listed or opened."""

    def __init__(self, message: str = "it was changed or removed during the scan; read it again"):
        super().__init__(message)


def with_change_restart(run: Callable[[], Result]) -> Result:
    """Call `run`, and again a few times if another writer overtakes it."""
    for _ in range(_ATTEMPTS - 1):
        with suppress(FileChangedError):
            return run()
    return run()
