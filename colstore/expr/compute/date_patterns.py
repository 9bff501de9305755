"""The patterns of Java's SimpleDateFormat, for date_format, from_unixtime and unix_timestamp."""

import datetime
import functools
import re
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, mask_of
from colstore.errors import QueryError
from colstore.expr.compute import text
from colstore.expr.compute.casts import cast_values, floor_timestamps
from colstore.expr.compute.dates import CALENDAR_FIELDS, day_of_year, first_day_of
from colstore.expr.compute.values import Value, integers, null_unless
from colstore.types.units import SECONDS_PER_DAY

DEFAULT_PATTERN = "yyyy-MM-dd HH:mm:ss"

_Field: TypeAlias = tuple[str, int]
"""A pattern letter and how often it is repeated."""

_TOKEN = re.compile(r"([a-zA-Z])\1*|''|'(?:[^']|'')*'|.", re.DOTALL)
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday"
_YEAR, _MONTH, _DAY, _WEEKDAY = (CALENDAR_FIELDS[n] for n in ("year", "month", "day", "dayofweek"))
# Weeks are those of the United States: from Sunday, and in the year of their Saturday.
_OF_DAYS: dict[str, Callable[[Vector], Vector]] = {
    "y": _YEAR,
    "Y": lambda days: _YEAR(days + 7 - _WEEKDAY(days)),
    "M": _MONTH,
    "L": _MONTH,
    "w": lambda days: (day_of_year(days + 7 - _WEEKDAY(days)) + 6) // 7,
    "W": lambda days: (_DAY(days) + 13 - _WEEKDAY(days)) // 7,
    "D": day_of_year,
    "d": _DAY,
    "F": lambda days: (_DAY(days) + 6) // 7,
    "E": _WEEKDAY,
    "u": lambda days: (days + 3) % 7 + 1,
}
_HOUR = 3_600_000
_OF_MILLISECONDS: dict[str, Callable[[Vector], Vector]] = {
    "a": lambda ms: ms // (12 * _HOUR),
    "H": lambda ms: ms // _HOUR,
    "k": lambda ms: (ms // _HOUR + 23) % 24 + 1,
    "K": lambda ms: ms // _HOUR % 12,
    "h": lambda ms: (ms // _HOUR + 11) % 12 + 1,
    "m": lambda ms: ms // 60_000 % 60,
    "s": lambda ms: ms // 1000 % 60,
    "S": lambda ms: ms % 1000,
}
_FIXED = {"G": "AD", "z": "UTC", "Z": "+0000", "X": "Z"}
_READ_AS_NUMBERS = "yMLdDHkKhmsS"
_ZONE = r"(?:UTC|GMT)?[-+]\d\d:?(?:\d\d)?|[A-Za-z]+"
# Not CST, IST or BST, which Java reads differently by where it runs.
_ZONE_OFFSETS = {"PST": "-08", "PDT": "-07", "MST": "-07", "MDT": "-06", "EST": "-05", "EDT": "-04"}
_ZONE_OFFSETS |= {"CET": "+01", "CEST": "+02", "JST": "+09"}


@functools.lru_cache(maxsize=256)
def parse_pattern(pattern: str) -> tuple[_Field | str, ...]:
    """The fields of a pattern, and the text between them."""
    parts: list[_Field | str] = []
    for match in _TOKEN.finditer(pattern):
        token, letter = match[0], match[1]
        if token == "'" or (letter and letter not in {*_OF_DAYS, *_OF_MILLISECONDS, *_FIXED}):
            raise QueryError(f"{token!r} means nothing in the date pattern {pattern!r}")
        if letter:
            parts.append((letter, len(token)))
        else:
            parts.append(token if token[0] != "'" else token[1:-1].replace("''", "'") or "'")
    return tuple(parts)


def date_format(moments: pa.Array, pattern: str) -> pa.Array:
    """Of timestamps in milliseconds."""
    days, milliseconds = np.divmod(integers(moments), 1000 * SECONDS_PER_DAY)
    parts = [
        part if isinstance(part, str) else _spell_field(*part, days, milliseconds)
        for part in parse_pattern(pattern)
    ]
    start = null_unless(pa.repeat("", len(moments)), pc.is_valid(moments))
    return pc.binary_join_element_wise(start, *parts, "")


def from_unixtime(seconds: pa.Array, pattern: str = DEFAULT_PATTERN) -> pa.Array:
    moments = seconds.view(pa.timestamp("s"))
    if pattern == DEFAULT_PATTERN:
        return text.spell(moments)
    return date_format(cast_values(moments, type=pa.timestamp("ms")), pattern)


def unix_timestamp(values: pa.Array, pattern: str = DEFAULT_PATTERN) -> pa.Array:
    """Seconds since 1970. Like Java, it lets fields roll over and ignores text after the last."""
    if not pa.types.is_string(values.type):
        return pc.divide(floor_timestamps(values, type=pa.timestamp("ms")).view(pa.int64()), 1000)
    parts = parse_pattern(pattern)
    regex = "".join(_field_regex(at, parts) for at in range(len(parts)))
    found = pc.extract_regex(values, rf"\A(?P<all>{regex})")
    fields = {
        part[0]: _read_field(*part, pc.struct_field(found, f"f{at}"))
        for at, part in enumerate(parts)
        if not isinstance(part, str)
    }
    zero = np.zeros(len(values), np.int64)

    def field(letters: str, default: int = 0) -> Vector:
        return next((fields[letter] for letter in letters if letter in fields), zero + default)

    days = first_day_of((field("y", 1970) - 1970) * 12 + field("ML", 1) - 1) + field("dD", 1) - 1
    hours = field("Hk") if fields.keys() & {"H", "k"} else field("hK") + 12 * field("a")
    minutes = (days * 24 + hours) * 60 + field("m") - field("zZX")
    return array_of(minutes * 60 + field("s") + field("S") // 1000, pa.int64(), found)


def _names(letter: str, count: int) -> list[str] | None:
    """The words that a field is written with, if it is not a number."""
    if letter == "a":
        return ["AM", "PM"]
    if letter == "E" or (letter in "ML" and count >= 3):
        words = (_WEEKDAYS if letter == "E" else _MONTHS).split()
        return ["", *(word if count >= 4 else word[:3] for word in words)]
    return None


def _spell_field(letter: str, count: int, days: Vector, milliseconds: Vector) -> Value:
    if letter in _FIXED:
        return "Coordinated Universal Time" if letter == "z" and count >= 4 else _FIXED[letter]
    numbers = (
        _OF_DAYS[letter](days) if letter in _OF_DAYS else _OF_MILLISECONDS[letter](milliseconds)
    )
    if names := _names(letter, count):
        return pa.array(names).take(numbers)
    if letter in "yY" and count == 2:
        numbers = numbers % 100
    return pc.ascii_lpad(array_of(numbers, pa.int64()).cast(pa.string()), count, "0")


def _field_regex(at: int, parts: tuple[_Field | str, ...]) -> str:
    part = parts[at]
    if isinstance(part, str):
        return "".join(f"\\x{{{ord(character):x}}}" for character in part)
    letter, count = part
    if names := _names(letter, 4 if count >= 3 or letter == "E" else count):
        body = f"(?i:{'|'.join(f'{name}|{name[:3]}' for name in names if name)})"
    elif letter in "zZX":
        body = _ZONE
    elif letter not in _READ_AS_NUMBERS:
        raise QueryError(f"unix_timestamp cannot read the field {letter!r}; the year is yyyy")
    else:
        # A number's width counts only where another number follows it directly.
        following = parts[at + 1] if at + 1 < len(parts) else ""
        abuts = not isinstance(following, str) and following[0] in _READ_AS_NUMBERS
        body = rf"\d{{{min(count, 9)}}}" if abuts and not _names(*following) else r"\d{1,9}"
    return rf"[ \t]*(?P<f{at}>{body})"


def _read_field(letter: str, count: int, texts: pa.Array) -> Vector:
    if names := _names(letter, min(count, 3)):
        starts = pc.ascii_capitalize(pc.utf8_slice_codeunits(texts, 0, 3))
        return integers(pc.index_in(starts, pa.array([name.capitalize() for name in names])))
    if letter in "zZX":
        known = pc.index_in(pc.ascii_upper(texts), pa.array(list(_ZONE_OFFSETS)))
        texts = pc.coalesce(pa.array(list(_ZONE_OFFSETS.values())).take(known), texts)
        named = texts.filter(pc.invert(pc.match_substring_regex(texts, r"\d|^(Z|UTC|GMT)$")))
        if len(named):
            zones = f"offsets, UTC, {', '.join(_ZONE_OFFSETS)}"
            raise QueryError(f"unix_timestamp reads {zones}, but not {named[0].as_py()!r}")
        digits = pc.ascii_rpad(pc.replace_substring_regex(texts, r"\D", ""), 4, "0")
        hours, minutes = np.divmod(integers(digits.cast(pa.int64())), 100)
        return np.where(mask_of(pc.match_substring(texts, "-")), -1, 1) * (hours * 60 + minutes)  # type: ignore[no-any-return]
    numbers = integers(text.parse(texts, pa.int64()))
    if letter == "y" and count <= 2:
        # Two digits mean the year within 80 before and 20 after the present one.
        earliest = datetime.datetime.now(datetime.UTC).year - 80
        short = integers(pc.binary_length(texts)) == 2
        return np.where(short, earliest + (numbers - earliest) % 100, numbers)
    return np.where(numbers == {"h": 12, "k": 24}.get(letter, 0), 0, numbers)
