"""Finds the few cells, such as #DIV/0!, that keep a column of numbers or dates as text."""

import pyarrow as pa
import pyarrow.compute as pc

from colstore.formats.csv.inference import NO_EVIDENCE, Evidence
from colstore.formats.csv.parsers import ColumnParser, cleaned
from colstore.formats.csv.records import Column
from colstore.formats.text.casts import misfits

_PROBED_VALUES = 32
# One for numbers, one for dates. Between them they take whatever inference would.
_SHAPES = {
    "numbers": r"^[-+(\x{2212}]?[.,]?[0-9][0-9.,\x{a0}\x{202f}]*([eE][-+]?[0-9]+)?[-)]?$"
    r"|(?i)^[-+]?(nan|inf)",
    "dates": r"^([0-9]{1,4}[-/. ]\w{1,9}[-/. ]|[A-Za-z]{3,9}\.? [0-9]{1,2},? )[0-9]{1,4}\b",
}


def find_stray(column: Column, before: Evidence, rows_before: int) -> tuple[int, str, str] | None:
    """The first stray's row and text, and what the other values are, if strays are few.

    `before` is the evidence of the `rows_before` rows above, which still allowed some type.
    """
    if not before.any_value:
        probe = column.head(_PROBED_VALUES).strings().drop_null().to_pylist()
        if 2 * sum(any(map(str.isdigit, text[:6])) for text in probe) <= len(probe):
            return None
    values = cleaned(column.strings())
    count = rows_before * before.any_value + len(values) - values.null_count
    for noun, shape in _SHAPES.items():
        if not (before.marks if noun == "numbers" else before.orders):
            continue
        is_stray = pc.invert(pc.match_substring_regex(values, shape))
        if is_stray.true_count > max(count // 10, count > 2):
            continue
        others = values.filter(pc.invert(is_stray))
        if not (before & NO_EVIDENCE.observe(Column.of_strings(others))).only_text:
            row = pc.index(is_stray, True).as_py()
        else:  # The strays have the right shape, as 0000-00-00 has.
            row = _first_impossible_date(values) if noun == "dates" else -1
        if row >= 0:
            return row, values[row].as_py(), noun
    return None


def _first_impossible_date(values: pa.Array) -> int:
    first = NO_EVIDENCE.observe(Column.of_strings(values.drop_null()[:1]))
    if "ymd" not in first.orders:
        return -1
    return next(misfits(ColumnParser(pa.timestamp("us"), "ymd", True).cast, values), -1)
