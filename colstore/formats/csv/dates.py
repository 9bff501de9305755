"""Dates and timestamps as people spell them."""

import pyarrow as pa
import pyarrow.compute as pc

from colstore.types.units import FRACTION_DIGITS

ORDERS = ("ymd", "named", "dmy", "mdy")
"""Year first; with the month's name; day first; month first."""

_TIME = (
    r"(?:(?:,? +|T)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?P<second>:[0-9]{2}(?:[.,][0-9]{1,9})?)? ?(?P<half>[AaPp][Mm])?"
    r" ?(?P<zone>Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$"
)
_DAY, _MONTH = r"(?P<day>[0-9]{1,2})", r"(?P<month>[0-9]{1,2})"
_YEAR, _ANY_YEAR = r"(?P<year>[0-9]{4})", r"(?P<year>[0-9]{4}|[0-9]{2})"
_PATTERNS = {
    "ymd": rf"^{_YEAR}[-/.年]{_MONTH}[-/.月]{_DAY}日?{_TIME}",
    "named": rf"^{_DAY}[-. /]+(?P<month>[A-Za-z]{{3,9}})[-., /]+{_ANY_YEAR}{_TIME}",
    "dmy": rf"^{_DAY}[-/.]{_MONTH}[-/.]{_ANY_YEAR}{_TIME}",
    "mdy": rf"^{_MONTH}[-/]{_DAY}[-/]{_ANY_YEAR}{_TIME}",
}
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?Z?)?$"
SHORT_YEAR = r"^[0-9]{1,2}[-/ ]\w+[-/ ][0-9]{2}\b|^[0-9]{2}\.[0-9]{2}\.[0-9]{2}\b"
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, 9)
}
_TYPES = [
    pa.date32(),
    *(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("s", "us", "ns")),
]


def respell(values: pa.Array, order: str) -> pa.Array:
    """Dates in that order as ISO 8601. Year-first ones are too, and the rest are spoiled."""
    if not pc.match_substring_regex(values, _ISO).false_count:
        return values
    distinct = values.dictionary_encode()
    spelled = distinct.dictionary
    if order == "named":
        month_first = r"^([A-Za-z]{3,9})\.? ([0-9]{1,2}),? "
        spelled = pc.replace_substring_regex(spelled, month_first, r"\2 \1 ")
    if order == "dmy":  # Such as 1.2.24, which is a version.
        version = pc.match_substring_regex(spelled, r"^([0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{2}$")
        spelled = pc.if_else(version, "", spelled)
    found = pc.extract_regex(spelled, _PATTERNS[order])
    if found.null_count < len(found):
        spelled = _iso(dict(zip(found.type.names, found.flatten(), strict=True)), order)
    else:
        spelled = pa.nulls(len(found), pa.string())
    if order == "ymd":  # Arrow would take "2024-01-15 10", which may be anything.
        other = pc.binary_join_element_wise("?", distinct.dictionary, "")
    else:
        other = respell(distinct.dictionary, "ymd")
    return pc.coalesce(spelled, other).take(distinct.indices)


def _iso(parts: dict[str, pa.Array], order: str) -> pa.Array:
    def join(*pieces: pa.Array | str) -> pa.Array:
        return pc.binary_join_element_wise(*pieces, "")

    def two(numbers: pa.Array) -> pa.Array:
        return pc.ascii_lpad(numbers, 2, "0")

    year, month, hour, half = parts["year"], parts["month"], parts["hour"], parts["half"]
    century = pc.if_else(pc.less(year, "69"), "20", "19")  # As POSIX has it.
    year = pc.if_else(pc.equal(pc.binary_length(year), 2), join(century, year), year)
    if order == "named":
        index = pc.index_in(pc.ascii_lower(month), pa.array(list(_MONTH_NUMBERS)))
        month = pa.array(list(_MONTH_NUMBERS.values())).take(index)
    date = join(year, "-", two(month), "-", two(parts["day"]))
    timed = pc.not_equal(hour, "")
    if not timed.true_count:
        return date
    hour = two(hour).cast(pa.int8())
    midnight = pc.if_else(pc.and_(pc.equal(hour, 12), pc.not_equal(half, "")), 12, 0)
    afternoon = pc.if_else(pc.equal(pc.ascii_lower(half), "pm"), 12, 0)
    hour = pc.add(pc.subtract(hour, midnight), afternoon).cast(pa.string())
    second = pc.replace_substring(parts["second"], ",", ".")
    zone = pc.replace_substring_regex(parts["zone"], "UTC|GMT", "Z")
    return pc.if_else(timed, join(date, " ", two(hour), ":", parts["minute"], second, zone), date)


def floor(values: pa.Array, unit: str) -> pa.Array:
    """ISO timestamps without the digits that are finer than `unit`."""
    digits = FRACTION_DIGITS[unit]
    kept = rf"\.[0-9]{{{digits}}}" if digits else ""
    return pc.replace_substring_regex(values, rf"(:[0-9]{{2}}{kept})\.?[0-9]+", r"\1")


def types_of(values: pa.Array) -> list[pa.DataType]:
    """The types that hold all of these ISO values, narrowest first."""
    held = []
    for kind in _TYPES:
        try:
            # A failing cast is slow, so one value goes first.
            values[:1].cast(kind)
            values.cast(kind)
        except pa.ArrowInvalid:
            continue
        held.append(kind)
    return held
