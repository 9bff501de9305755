"""Normalizes dates and timestamps to ISO 8601, from people's spellings or from Joda patterns."""

import functools
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from colstore.errors import UnsupportedError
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
_JODA_TOKEN = re.compile(r"([a-zA-Z])\1*|'(?:[^']|'')*'|.", re.DOTALL)
_JODA_NUMBERS = {
    "y": "year",
    "Y": "year",
    "M": "month",
    "d": "day",
    "H": "hour",
    "h": "hour",
    "m": "minute",
    "s": "second",
}
_JODA_OTHERS = {
    "S": "(?P<fraction>[0-9]{1,9})",
    "a": "(?P<half>[AaPp][Mm])",
    "E": "[A-Za-z]{3,9}",
    **dict.fromkeys("ZXz", "(?P<zone>Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)"),
}


def normalize(values: pa.Array, order: str) -> pa.Array:
    """Dates in that order as ISO 8601. Year-first ones are too, and the rest are spoiled."""
    if not pc.match_substring_regex(values, _ISO).false_count:
        return values
    distinct = values.dictionary_encode()
    rewritten = distinct.dictionary
    if order == "named":
        month_first = r"^([A-Za-z]{3,9})\.? ([0-9]{1,2}),? "
        rewritten = pc.replace_substring_regex(rewritten, month_first, r"\2 \1 ")
    if order == "dmy":  # Such as 1.2.24, which is a version.
        version = pc.match_substring_regex(rewritten, r"^([0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{2}$")
        rewritten = pc.if_else(version, "", rewritten)
    found = pc.extract_regex(rewritten, _PATTERNS[order])
    if found.null_count < len(found):
        rewritten = _iso(
            dict(zip(found.type.names, found.flatten(), strict=True)), order == "named"
        )
    else:
        rewritten = pa.nulls(len(found), pa.string())
    if order == "ymd":  # Arrow would take "2024-01-15 10", which may be anything.
        other = pc.binary_join_element_wise("?", distinct.dictionary, "")
    else:
        other = normalize(distinct.dictionary, "ymd")
    return pc.coalesce(rewritten, other).take(distinct.indices)


def _iso(parts: dict[str, pa.Array], is_named: bool) -> pa.Array:
    def join(*texts: pa.Array | str) -> pa.Array:
        return pc.binary_join_element_wise(*texts, "")

    def two(numbers: pa.Array) -> pa.Array:
        return pc.ascii_lpad(numbers, 2, "0")

    year, month, hour, half = parts["year"], parts["month"], parts["hour"], parts["half"]
    century = pc.if_else(pc.less(year, "69"), "20", "19")  # As POSIX has it.
    year = pc.if_else(pc.equal(pc.binary_length(year), 2), join(century, year), year)
    if is_named:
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


@functools.lru_cache(maxsize=64)
def _joda_regex(pattern: str) -> str:
    """A pattern of `timestamp.formats`, with a named group for each of its fields."""
    tokens = list(_JODA_TOKEN.finditer(pattern))
    regex = ""
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        letter, count = token[1], len(token[0])
        if not letter:
            text = token[0][1:-1].replace("''", "'") or "'" if count > 1 else token[0]
            regex += "".join(f"\\x{{{ord(character):x}}}" for character in text)
        elif letter == "M" and count >= 3:
            regex += "(?P<month>[A-Za-z]{3,9})"
        elif letter in _JODA_NUMBERS:
            # A number's width counts only where another number follows it directly.
            abuts = following is not None and following[1] in _JODA_NUMBERS
            width = ("2" if count == 2 else "4") if letter in "yY" else "2" if abuts else "1,2"
            regex += f"(?P<{_JODA_NUMBERS[letter]}>[0-9]{{{width}}})"
        elif letter in _JODA_OTHERS:
            regex += _JODA_OTHERS[letter]
        else:
            raise UnsupportedError(
                f"timestamp.formats: {token[0]!r} in {pattern!r} is not supported"
            )
    names = re.findall(r"<(\w+)>", regex)
    if len({*names}) < len(names) or not {"year", "month", "day"} <= {*names}:
        raise UnsupportedError(f"timestamp.formats: {pattern!r} needs one year, month and day")
    return f"^{regex}$"


def apply_formats(values: pa.Array, patterns: Sequence[str]) -> pa.Array:
    """Each value in Hive's default spelling and UTC, by the first pattern that matches, if any."""
    found = [
        _from_millis(values) if p.lower() == "millis" else _from_pattern(values, p)
        for p in patterns
    ]
    return pc.coalesce(*found, values) if found else values


def _from_millis(values: pa.Array) -> pa.Array:
    digits = pc.struct_field(pc.extract_regex(values, r"^(?P<millis>-?[0-9]{1,14})$"), 0)
    moments = digits.cast(pa.int64()).view(pa.timestamp("ms")).cast(pa.string())
    return pc.replace_substring_regex(moments, r"\.000$", "")


def _from_pattern(values: pa.Array, pattern: str) -> pa.Array:
    found = pc.extract_regex(values, _joda_regex(pattern))
    given = dict(zip(found.type.names, found.flatten(), strict=True))
    empty = pc.utf8_slice_codeunits(given["day"], 0, 0)
    minute, second = (
        pc.ascii_lpad(given.get(name, empty), 2, "0") for name in ("minute", "second")
    )
    parts = given | {
        "hour": pc.ascii_lpad(given.get("hour", empty), 2, "0"),
        "minute": minute,
        "second": pc.binary_join_element_wise(":", second, ""),
        "half": given.get("half", empty),
        "zone": empty,
    }
    if found.null_count == len(found):
        return empty
    local = _iso(parts, "MMM" in pattern)
    # Arrow rolls 30 February over, which spelling it again shows.
    moments = pc.strptime(local, "%Y-%m-%d %H:%M:%S", "s", error_is_null=True)
    local = pc.if_else(pc.equal(moments.cast(pa.string()), local), local, None)
    if "zone" in given:
        zone = pc.replace_substring_regex(given["zone"], "UTC|GMT", "Z")
        zoned = pc.binary_join_element_wise(local, zone, "")
        instants = pc.strptime(zoned, "%Y-%m-%d %H:%M:%S%z", "s", error_is_null=True)
        local = instants.view(pa.timestamp("s")).cast(pa.string())
    if "fraction" in given:
        return pc.binary_join_element_wise(local, given["fraction"], ".")
    return local
