"""Each column's type and spelling, from all of its values."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from colstore.errors import SchemaError
from colstore.formats.csv import dates, numbers
from colstore.formats.csv.options import DATE_ORDER, DECIMAL_MARK, CsvOptions
from colstore.formats.csv.readings import Reading, cleaned, is_date, is_text

_TEXT = Reading(pa.string())
_MARKS = (".", ",")


@dataclass
class Evidence:
    """The ways to read a column that all of its values so far allow."""

    marks: dict[str, numbers.Digits] = field(
        default_factory=lambda: dict.fromkeys(_MARKS, numbers.Digits())
    )
    orders: dict[str, list[pa.DataType] | None] = field(
        default_factory=lambda: dict.fromkeys(dates.ORDERS)
    )
    boolean: bool = True
    any_text: bool = False
    any_value: bool = False
    disputed: str | None = None
    """A value that two of the ways would read differently."""
    short_year: str | None = None

    @property
    def only_text(self) -> bool:
        return not (self.marks or self.orders or self.boolean)

    def add(self, strings: pa.Array) -> None:
        strings = strings.drop_null()
        if self.only_text or not len(strings):
            return
        self.any_text = True
        digits = numbers.digits_of(strings) if numbers.is_plain(strings) else None
        if digits and digits.count and not digits.fraction and not digits.floating:
            self._add_digits(dict.fromkeys(self.marks, digits))
            self.orders, self.boolean, self.any_value = {}, False, True
            return
        # Most ways fail at once, which is cheap on a few values.
        for part in (strings[:8], strings[8:]):
            if not self.only_text and len(values := cleaned(part.unique()).drop_null()):
                self._add_values(values)

    def _add_values(self, values: pa.Array) -> None:
        self.any_value = True
        if self.boolean:
            self.boolean = not pc.is_in(
                pc.ascii_lower(values), pa.array(["true", "false"])
            ).false_count
        spelled = {mark: numbers.respell(values, mark) for mark in self.marks}
        self._add_digits({mark: numbers.digits_of(spelled[mark]) for mark in self.marks})
        for order, before in list(self.orders.items()):
            spelled[order] = dates.respell(values, order)
            held = dates.types_of(spelled[order])
            self.orders[order] = [kind for kind in held if before is None or kind in before]
        self.orders = {order: kinds for order, kinds in self.orders.items() if kinds}
        for one, other in (_MARKS, ("dmy", "mdy")):
            if {one, other} <= {*self.marks, *self.orders}:
                self.disputed = self.disputed or _first(
                    values, pc.not_equal(spelled[one], spelled[other])
                )
        if self.orders and not self.short_year:
            self.short_year = _first(values, pc.match_substring_regex(values, dates.SHORT_YEAR))

    def _add_digits(self, found: dict[str, numbers.Digits | None]) -> None:
        self.marks = {
            mark: self.marks[mark] | new for mark, new in found.items() if new is not None
        }


def _first(values: pa.Array, chosen: pa.Array) -> str | None:
    return str(values.filter(chosen)[0]) if chosen.true_count else None


class Judge:
    """Chooses among the ways that a column allows, by the options and the file's other columns."""

    def __init__(self, columns: Sequence[Evidence], separator: str, options: CsvOptions) -> None:
        self._separator = separator
        self._options = options
        marks = {
            mark
            for column in columns
            for mark, digits in column.marks.items()
            # Nothing but a point's or comma's own use tells the convention.
            if len(column.marks) == 1 and digits.fraction
        }
        orders = {next(iter(c.orders)) for c in columns if len(c.orders) == 1} & {"dmy", "mdy"}
        self._marks = {options.decimal_mark} if options.decimal_mark else marks
        self._orders = {options.date_order} if options.date_order else orders

    def reading(self, name: str, column: Evidence, declared: pa.DataType | None) -> Reading:
        if declared is not None:
            if is_text(declared):
                return Reading(declared)
            if is_date(declared):
                order = self._order(name, column) or self._options.date_order
                return Reading(declared, order if order in dates.ORDERS else "ymd")
            return Reading(declared, self._mark(name, column) or self._options.decimal_mark or ".")
        if not column.any_value:
            return _TEXT if column.any_text else Reading(pa.null())
        if column.boolean:
            return Reading(pa.bool_())
        if (mark := self._mark(name, column)) and (kind := column.marks[mark].type()):
            return Reading(kind, mark)
        if (order := self._order(name, column)) and (kinds := column.orders[order]):
            return Reading(kinds[0], order)
        return _TEXT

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
