"""Type inference by elimination: a column's type and spelling are those that all values allow."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from colstore.errors import SchemaError
from colstore.formats.csv.options import DATE_ORDER, DECIMAL_MARK, CsvOptions
from colstore.formats.csv.parsers import (
    NULL_SPELLINGS,
    ColumnParser,
    cleaned,
    is_date,
    is_text,
    normalize_numbers,
)
from colstore.formats.csv.records import Column
from colstore.formats.text import dates
from colstore.formats.text.plain import MOMENT_TYPES, Measures, fields_of, parse_plain

_TEXT = ColumnParser(pa.string())
_MARKS = (".", ",")
_INTEGERS = ColumnParser(pa.int64())
_DOUBLES = {mark: ColumnParser(pa.float64(), mark) for mark in _MARKS}
_LETTERS = frozenset("tf")
_DAY_OR_MONTH_FIRST = ("dmy", "mdy")
# Most ways fail at once, which is cheap on a few values.
_FIRST_VALUES = 8
# How every number, date and boolean begins.
_MAY_BE_TYPED = re.compile(
    r"[-+(\u2212.,0-9]|(true|false|t|f|nan|inf|infinity)$"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? [0-9]"
)


@dataclass(frozen=True)
class Evidence:
    """The ways to read a column that some of its values allow. `&` joins two sets of values."""

    marks: Mapping[str, Measures] = field(default_factory=dict)
    """As numbers, by their decimal mark."""
    orders: Mapping[str, Sequence[pa.DataType]] = field(default_factory=dict)
    """As dates, by the order of their parts."""
    boolean: bool = False
    letters: frozenset[str] | None = None
    """Which of PostgreSQL's t and f were seen, if no other value was."""
    any_text: bool = True
    any_value: bool = True
    disputed: str | None = None
    """A value that two of the ways would read differently."""
    short_year: str | None = None

    @property
    def only_text(self) -> bool:
        return not (self.marks or self.orders or self.boolean) and self.letters is None

    @property
    def has_both_letters(self) -> bool:
        """One alone, such as f, could as well be a code."""
        return self.letters == _LETTERS

    def __and__(self, other: "Evidence") -> "Evidence":
        if self is NO_EVIDENCE:
            return other
        marks = {
            mark: own | other.marks[mark] for mark, own in self.marks.items() if mark in other.marks
        }
        orders = {
            order: [kind for kind in kinds if kind in other.orders.get(order, ())]
            for order, kinds in self.orders.items()
        }
        return Evidence(
            marks,
            {order: kinds for order, kinds in orders.items() if kinds},
            self.boolean and other.boolean,
            None if self.letters is None or other.letters is None else self.letters | other.letters,
            self.any_text or other.any_text,
            self.any_value or other.any_value,
            self.disputed or other.disputed,
            self.short_year or other.short_year,
        )

    def observe(self, column: Column, letter_booleans: bool | None = None) -> "Evidence":
        """The evidence of some more values, among the ways that are still open."""
        if self.only_text:
            return self
        letter_booleans = bool(letter_booleans)
        if column.fields.size and _is_word(column.first_cell()):
            return Evidence()
        if plain := self._observe_plain(column, letter_booleans):
            return plain
        first = column.head(_FIRST_VALUES).strings()
        if any(_is_word(value) for value in first.to_pylist() if value):
            return Evidence()
        found = self & self._observe_strings(first, letter_booleans)
        if found.only_text or column.fields.size <= _FIRST_VALUES:
            return found
        return found & found._observe_strings(column.strings(), letter_booleans)

    def _observe_plain(self, column: Column, letter_booleans: bool) -> "Evidence | None":
        if integers := _INTEGERS.parse_plain(column):
            if integers.array.null_count == len(integers.array):
                return None if integers.measures.named_null else NO_EVIDENCE
            return _of_numbers(integers.measures, _MARKS)
        for mark in self.marks:
            if numbers := _DOUBLES[mark].parse_plain(column):
                if not numbers.measures.fraction:
                    return _of_numbers(numbers.measures, _MARKS)
                if numbers.measures.mark_is_decimal or len(self.marks) == 1:
                    return _of_numbers(numbers.measures, [mark])
                return None
        if moments := ColumnParser(pa.timestamp("s"), is_loose=True).parse_plain(column):
            kinds = moments.measures.moment_types()
            return Evidence(orders=dict.fromkeys(dates.ORDERS if kinds else (), kinds))
        if ColumnParser(pa.bool_(), is_loose=letter_booleans).parse_plain(column):
            return Evidence(boolean=True)
        return None

    def _observe_strings(self, strings: pa.Array, letter_booleans: bool) -> "Evidence":
        values = cleaned(strings.unique()).drop_null().unique()
        if not len(values):
            return replace(NO_EVIDENCE, any_text=strings.null_count < len(strings))
        normalized = {mark: normalize_numbers(values, mark) for mark in self.marks}
        numbers = {
            mark: parse_plain(fields_of(normalized[mark]), pa.float64()) for mark in self.marks
        }
        marks = {m: n.measures for m, n in numbers.items() if n and not n.measures.zero_padded}
        orders = {}
        for order in () if marks else self.orders:
            normalized[order] = dates.normalize(values, order)
            moments = parse_plain(fields_of(normalized[order]), pa.timestamp("s"), is_loose=True)
            if moments and (kinds := moments.measures.moment_types()):
                orders[order] = kinds
        disputed = short_year = None
        for one, other in (_MARKS, _DAY_OR_MONTH_FIRST):
            if {one, other} <= {*marks, *orders}:
                disputed = _first(values, pc.not_equal(normalized[one], normalized[other]))
        if orders:
            short_year = _first(values, pc.match_substring_regex(values, dates.SHORT_YEAR))
        boolean = parse_plain(fields_of(values), pa.bool_(), is_loose=letter_booleans) is not None
        letters = frozenset(values[: len(_LETTERS) + 1].to_pylist())
        return Evidence(
            marks,
            orders,
            boolean,
            letters if letters <= _LETTERS else None,
            disputed=disputed,
            short_year=short_year,
        )

    def beside(self, kind: pa.DataType) -> "Evidence":
        """With the numbers of other files, which made the column a double or a decimal."""
        if pa.types.is_decimal(kind):
            theirs = Measures(whole=1, fraction=kind.scale, beyond_double=1)
        else:
            theirs = Measures(whole=1, floating=True)
        return replace(self, marks={mark: own | theirs for mark, own in self.marks.items()})

    def admits(self, parser: ColumnParser, measures: Measures, is_declared: bool) -> bool:
        """Whether more values, which `parser` found plain, surely leave it the right choice."""
        if not (is_declared or self.any_value):
            return False
        if is_date(parser.type):
            return is_declared or parser.type in measures.moment_types()
        if len(self.marks) > 1 and measures.fraction:
            return False
        if is_declared or parser.type == pa.bool_():
            return is_declared or self.boolean  # What takes t and f takes `true` and T as well.
        return _keeps_type(self.marks[parser.spelling], measures)


NO_EVIDENCE = Evidence(
    dict.fromkeys(_MARKS, Measures()),
    dict.fromkeys(dates.ORDERS, MOMENT_TYPES),
    boolean=True,
    letters=frozenset(),
    any_text=False,
    any_value=False,
)
"""Of no values, which allow every way."""


@functools.lru_cache(maxsize=256)
def _keeps_type(known: Measures, more: Measures) -> bool:
    """Cached, since the columns of a wide file are mostly alike."""
    return bool((known | more).number_type() == known.number_type())


def _is_word(cell: str) -> bool:
    """Whether a cell can only be text."""
    text = cell.strip().lower()
    return text not in NULL_SPELLINGS and not _MAY_BE_TYPED.match(text)


def _of_numbers(measures: Measures, marks: Sequence[str]) -> Evidence:
    return Evidence({} if measures.zero_padded else dict.fromkeys(marks, measures))


def _first(values: pa.Array, chosen: pa.Array) -> str | None:
    return str(values.filter(chosen)[0]) if chosen.true_count else None


class TypeInference:
    """Chooses among the ways that a column allows, by the options and the file's other columns."""

    def __init__(self, columns: Sequence[Evidence], separator: str, options: CsvOptions) -> None:
        self._separator = separator
        self._options = options
        marks = {
            mark
            for column in columns
            for mark, measures in column.marks.items()
            # Nothing but a point's or comma's own use tells the convention.
            if len(column.marks) == 1 and measures.fraction
        }
        orders = {next(iter(c.orders)) for c in columns if len(c.orders) == 1}
        self._marks = {options.decimal_mark} if options.decimal_mark else marks
        self._orders = (
            {options.date_order} if options.date_order else orders & {*_DAY_OR_MONTH_FIRST}
        )

    def parser(self, name: str, column: Evidence, declared: pa.DataType | None) -> ColumnParser:
        if declared is not None:
            return self._declared_parser(name, column, declared)
        if not column.any_value:
            return _TEXT if column.any_text else ColumnParser(pa.null())
        if column.boolean:
            return ColumnParser(pa.bool_(), is_loose=bool(self._options.letter_booleans))
        if column.has_both_letters and self._options.letter_booleans is None:
            return ColumnParser(pa.bool_(), is_loose=True)
        if (mark := self._mark(name, column)) and (kind := column.marks[mark].number_type()):
            return ColumnParser(kind, mark)
        if order := self._order(name, column):
            return ColumnParser(column.orders[order][0], order)
        return _TEXT

    def measures(self, name: str, column: Evidence) -> Measures | None:
        """Those of a column's values, if all are numbers."""
        mark = self._mark(name, column)
        return column.marks[mark] if mark else None

    def _declared_parser(self, name: str, column: Evidence, kind: pa.DataType) -> ColumnParser:
        options = self._options
        if is_text(kind):
            return ColumnParser(kind)
        if pa.types.is_timestamp(kind) and options.timestamp_formats:
            return ColumnParser(kind, "ymd", formats=options.timestamp_formats)
        if is_date(kind):
            order = self._order(name, column) or options.date_order
            return ColumnParser(kind, order if order in dates.ORDERS else "ymd")
        mark = self._mark(name, column) or options.decimal_mark or "."
        return ColumnParser(kind, mark, is_loose=kind == pa.bool_())

    def settled_parser(
        self, name: str, column: Evidence, declared: pa.DataType | None
    ) -> ColumnParser | None:
        """The choice, if only the column's own values could change it, and not unnoticed."""
        if not self._options.decimal_mark and (
            (column.disputed and len(column.marks) == 2)
            or (self._separator == "," and [*column.marks] == [","])
        ):
            return None
        if not self._options.date_order and column.disputed and len(column.orders) > 1:
            return None
        try:
            parser = self.parser(name, column, declared)
        except SchemaError:
            return None
        # Text is not looked at again, so no other way may be left.
        return None if parser is _TEXT and not column.only_text else parser

    def _mark(self, name: str, column: Evidence) -> str | None:
        possible, chosen = set(column.marks), self._options.decimal_mark
        if chosen or not possible:
            return chosen if chosen in possible else None
        if possible == {"."} or (len(possible) == 2 and not column.disputed):
            return "."
        if possible == {","}:
            # 1.234.567 may be an address, and between commas "1,2" may be a list.
            if "," not in self._marks or (self._separator == "," and "." in self._marks):
                return None
            if self._separator != ",":
                return ","
        elif len(self._marks) == 1:
            return next(iter(self._marks))
        elif self._separator != ";" and "," not in (column.disputed or ""):
            return "."
        elif self._separator == ";" and "," in (column.disputed or ""):
            return ","
        shown = f"{column.disputed!r} may have" if len(possible) == 2 else "the values may have"
        raise SchemaError(
            f"column {name!r}: {shown} a decimal mark or not; set {DECIMAL_MARK} to '.' or ','"
        )

    def _order(self, name: str, column: Evidence) -> str | None:
        chosen = self._options.date_order
        for order in ("ymd", "named"):
            if order in column.orders and (not column.short_year or chosen in ("dmy", "mdy")):
                return order
        if chosen or not column.orders:
            return chosen if chosen in column.orders else None
        if column.short_year:
            cause = f"{column.short_year!r} has a two-digit year (69 to 99 would be 19xx)"
        elif len(column.orders) == 1 or not column.disputed:
            return next(iter(column.orders))
        elif len(self._orders) == 1:
            return next(iter(self._orders))
        else:
            cause = f"{column.disputed!r} may have the day or the month first"
        raise SchemaError(f"column {name!r}: {cause}; set {DATE_ORDER} to dmy, mdy or text")
