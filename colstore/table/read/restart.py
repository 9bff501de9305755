"""Starting a read again: for a timestamp's unit, a wrong guess of a type, or a changed file."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from colstore.errors import ColstoreError, TimestampRangeError, TypeGuessError
from colstore.expr.precision import NanosecondRangeError, computing_in
from colstore.formats.protocols import Inference
from colstore.types.timestamps import Timestamps

_ATTEMPTS = 5

Result = TypeVar("Result")


def with_timestamp_restart(run: Callable[[Timestamps], Result], unit: str | None = None) -> Result:
    """Call `run`, and again in microseconds for each column that proves to need their range.

    The expressions that `run` binds turn to microseconds too, if one of them needs it.
    `unit` is the caller's `timestamp_unit`.
    """
    far_columns: frozenset[str] = frozenset()
    computed_unit = "ns"
    while True:
        try:
            with computing_in(computed_unit):
                return run(Timestamps(unit, far_columns))
        except TimestampRangeError as error:
            if error.column in far_columns:
                raise
            far_columns |= {error.column}
        except NanosecondRangeError:
            if computed_unit == "us":
                raise
            computed_unit = "us"


def with_inference_restart(run: Callable[[Inference], Result], inference: Inference) -> Result:
    """Call `run`, and again with types from every row if those of a sample prove wrong."""
    with suppress(TypeGuessError):
        return run(inference)
    return run(Inference(threads=inference.threads))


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
