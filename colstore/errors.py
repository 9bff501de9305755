"""Every error that colstore raises. A failure of the operating system stays an OSError."""

from collections.abc import Iterable

CHECKSUM_ADVICE = "`colstore recover` saves the rows that are undamaged"
"""Ends the message for a checksum that fails."""


class ColstoreError(Exception):
    """The root of colstore's errors. The message says what, where, and what to do."""


class CorruptFileError(ColstoreError):
    """A file's bytes do not follow its format, or fail their checksum."""


class UnsupportedError(ColstoreError):
    """A valid file, type, codec or option that colstore does not handle."""


class SchemaError(ColstoreError):
    """Columns, types or values that do not fit what was asked for."""


class QueryError(ColstoreError):
    """A statement or filter that cannot be parsed, bound or computed."""


class LimitError(ColstoreError):
    """Input beyond one of the documented limits."""


class RowNumberError(ColstoreError, IndexError):
    """`Scan.take` was given something that is not the number of one of its rows."""


class BatchTooLargeError(LimitError):
    """Some rows do not fit one Arrow array, or a batch's memory; fewer may."""


class _TimestampUnitError(SchemaError):
    """A column's unit was chosen before its values were known, and one does not fit."""

    def __init__(self, message: str, column: str) -> None:
        super().__init__(message, column)
        self.column = column

    def __str__(self) -> str:
        return str(self.args[0])


class TypeGuessError(SchemaError):
    """A value does not fit the type that a sample of its file suggested."""


class UnknownDelimiterError(UnsupportedError):
    """An engine's file is lines of text, but nothing says what separates its fields."""


class AmbiguousRowError(SchemaError):
    """A line may be a row, or else a header or a stray blank."""

    def __init__(self, message: str, as_row: dict[str, str]) -> None:
        super().__init__(message, as_row)
        self.as_row = as_row
        """The properties under which it is a row."""

    def __str__(self) -> str:
        return str(self.args[0])


class TimestampRangeError(_TimestampUnitError):
    """A timestamp does not fit int64 nanoseconds; reading `column` as microseconds may work."""


class TimestampDigitsError(_TimestampUnitError):
    """A timestamp has nanoseconds, and `column` is being stored as microseconds."""


def add_place(error: ColstoreError, place: object) -> None:
    """Put `place` before the message, where it is known only once something has failed."""
    error.args = (f"{place}: {error.args[0]}", *error.args[1:])


class located:
    """Puts `place` before the message of any ColstoreError raised inside."""

    __slots__ = ("place",)

    def __init__(self, place: object) -> None:
        self.place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ColstoreError):
            add_place(error, self.place)


def is_near_miss(name: str, known: str) -> bool:
    """Whether a name is a known one but for case, punctuation and two slips of the finger."""
    import difflib

    typed, meant = ("".join(filter(str.isalnum, each.lower())) for each in (name, known))
    allowed = 2 if len(meant) >= 10 else 1
    if abs(len(typed) - len(meant)) > allowed:
        return False
    matched = difflib.SequenceMatcher(None, typed, meant).get_matching_blocks()
    return max(len(typed), len(meant)) - sum(block.size for block in matched) <= allowed


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else a few of them."""
    import difflib

    names = {candidate.lower(): candidate for candidate in known}
    if nearest := difflib.get_close_matches(name.lower(), names, n=1):
        return f"did you mean {names[nearest[0]]!r}?"
    shown = list(names.values())
    return "choose from " + ", ".join(map(repr, shown[:12])) + (", ..." if len(shown) > 12 else "")
