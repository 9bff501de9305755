"""Starting a read again: for a time unit, a wrong guess, a line in doubt, or a changed file."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import pyarrow as pa

from colstore.errors import (
    AmbiguousRowError,
    ColstoreError,
    TimestampDigitsError,
    TimestampRangeError,
    TypeGuessError,
    UnknownDelimiterError,
)
from colstore.expr.precision import FINEST_UNIT, NanosecondRangeError
from colstore.formats.protocols import Inference
from colstore.types.timestamps import Timestamps

_ATTEMPTS = 5

Result = TypeVar("Result")


def with_timestamp_restart(run: Callable[[Timestamps], Result], unit: str | None = None) -> Result:
    """Call `run`, and again whenever a timestamp proves to need another unit than it was given.

    A column that is read, or the expressions that `run` binds, may need the range of microseconds.
    A column that is written may need nanoseconds. `unit` is the caller's `timestamp_unit`.
    """
    far: frozenset[str] = frozenset()
    fine: frozenset[str] = frozenset()
    computed_unit = "ns"
    while True:
        token = FINEST_UNIT.set(computed_unit)
        try:
            return run(Timestamps(unit, far, fine))
        except TimestampRangeError as error:
            if error.column in far:
                raise
            far |= {error.column}
        except TimestampDigitsError as error:
            if error.column in fine:
                raise
            fine |= {error.column}
        except NanosecondRangeError:
            if computed_unit == "us":
                raise
            computed_unit = "us"
        finally:
            FINEST_UNIT.reset(token)


def with_type_restarts(
    run: Callable[[Timestamps, Inference], Result], unit: str | None, inference: Inference
) -> Result:
    """As `with_timestamp_restart`, and again with types from every row if a sample's are wrong."""
    try:
        return with_timestamp_restart(lambda timestamps: run(timestamps, inference), unit)
    except TypeGuessError:
        exact = replace(inference, rows=None, is_speculative=False)
    return with_timestamp_restart(lambda timestamps: run(timestamps, exact), unit)


def with_header_restart(open_with: Callable[[dict[str, str]], Result]) -> Result:
    """Call it with no properties, and again with any line that is in doubt as a row.

    Spark's CSV has no header by default. Should the first lines be one, they are alike in every
    file, and `joined_lines` refuses them. Text whose delimiter is unknown is read as whole lines.
    """
    given: dict[str, str] = {}
    while True:
        try:
            return open_with(given)
        except (AmbiguousRowError, UnknownDelimiterError) as error:
            more = error.as_row if isinstance(error, AmbiguousRowError) else {"field.delim": "\x01"}
            if more.keys() <= given.keys():
                raise
            given = given | more


class ExactlyOnce:
    """Hands over each row once, even if a far timestamp makes its read start again."""

    def __init__(self) -> None:
        self.sent = 0

    def from_the_start(self, receive: Callable[[pa.Table], object]) -> Callable[[pa.Table], None]:
        """What to give one attempt's rows to. It passes on those that no earlier one did."""
        seen = 0

        def take(rows: pa.Table) -> None:
            nonlocal seen
            unsent = rows.slice(min(self.sent - seen, len(rows)))
            seen += len(rows)
            self.sent += len(unsent)
            if len(unsent):
                receive(unsent)

        return take


class FileChangedError(ColstoreError):
    """A file is no longer the one that was listed or opened."""

    def __init__(self, message: str = "it was changed or removed during the scan; read it again"):
        super().__init__(message)


def with_change_restart(run: Callable[[], Result]) -> Result:
    """Call `run`, and again a few times if another writer overtakes it."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return run()
        except FileChangedError:
            continue
    return run()
