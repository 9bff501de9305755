"""Time zones as Java has them: its names for them, and tzdata's offsets."""

import datetime
import functools
import re
import zoneinfo
from importlib import resources

import numpy as np

from colstore.arrow.buffers import Vector
from colstore.errors import UnsupportedError
from colstore.types.units import SECONDS_PER_DAY

JAVA_FIRST_RULES = -2_208_988_800
"""1900, in seconds since 1970. Before it, java.util.TimeZone knows no history."""

_CYCLE = 146_097 * SECONDS_PER_DAY  # 400 years, after which dates and weekdays repeat.
_FIRST_RULES, _SETTLED_RULES = -5_364_662_400, 4_102_444_800  # The years 1800 and 2100.
_BLOCK = 1 << 27  # About four years of transitions are worked out at a time.
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)

# java.time.ZoneId.SHORT_IDS
_SHORT_IDS = {
    "ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo",
    "BST": "Asia/Dhaka", "CAT": "Africa/Harare", "CNT": "America/St_Johns",
    "CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa",
    "ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan", "NST": "Pacific/Auckland",
    "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
    "EST": "-05:00", "MST": "-07:00", "HST": "-10:00",
}  # fmt: skip
_UTC_NAMES = {"UTC", "GMT", "UT", "Z", "Etc/UTC", "Etc/GMT"}


def is_utc(zone: str) -> bool:
    return zone in _UTC_NAMES


def utc_offsets(zone: str, instants: Vector, *, java_util: bool = False) -> Vector:
    """Seconds to add to each instant (int64 seconds since 1970) to get the zone's wall clock.

    With `java_util`, follow java.util.TimeZone, which knows no history before 1900 and uses the
    zone's present standard offset there.
    """
    rules = _load_zone(zone)
    if isinstance(rules, int) or not len(instants):
        return np.full(len(instants), rules if isinstance(rules, int) else 0, np.int64)
    folded = np.maximum(instants, _FIRST_RULES)
    if folded.max() >= _SETTLED_RULES + _CYCLE:
        cycled = _SETTLED_RULES + (folded - _SETTLED_RULES) % _CYCLE
        folded = np.where(folded >= _SETTLED_RULES, cycled, folded)
    blocks = folded // _BLOCK
    first = int(blocks.min())
    used = np.flatnonzero(np.bincount(blocks - first)) + first
    starts, offsets = np.concatenate([_transitions(rules, block) for block in used.tolist()]).T
    found: Vector = offsets[np.searchsorted(starts, folded, "right") - 1]
    if java_util:
        standard = min(_offset(rules, _SETTLED_RULES + day * SECONDS_PER_DAY) for day in (0, 182))
        found[instants < JAVA_FIRST_RULES] = standard
    return found


def to_instants(zone: str, walls: Vector) -> Vector:
    """The instants at which the zone's clocks showed these seconds.

    As in java.time, a time that came twice is the earlier, and one that was skipped moves on.
    """
    before, after, is_before, is_after = _offsets_around(zone, walls)
    instants: Vector = walls - np.where(is_after & ~is_before, after, before)
    return instants


def is_repeated(zone: str, walls: Vector) -> Vector:
    """Whether the zone's clocks showed each of these seconds twice."""
    before, after, is_before, is_after = _offsets_around(zone, walls)
    repeated: Vector = is_before & is_after & (before != after)
    return repeated


def _offsets_around(zone: str, walls: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """The offsets a day before and a day after, and whether each gives the wall clock."""
    before = utc_offsets(zone, walls - SECONDS_PER_DAY)
    after = utc_offsets(zone, walls + SECONDS_PER_DAY)
    is_before = utc_offsets(zone, walls - before) == before
    return before, after, is_before, utc_offsets(zone, walls - after) == after


def shifted(ticks: Vector, per_second: int, zone: str, to_utc: bool) -> Vector | None:
    """Instants as the zone's wall clocks, or the reverse; None if one no longer fits 64 bits."""
    seconds = ticks // per_second
    offsets = to_instants(zone, seconds) - seconds if to_utc else utc_offsets(zone, seconds)
    result: Vector = ticks + offsets * per_second
    return None if ((result < ticks) != (offsets < 0)).any() else result


def check_zone(zone: str) -> None:
    _load_zone(zone)


def tzdata_name(zone: str) -> str:
    """The zone's name in tzdata; UTC for a fixed offset, which has none."""
    rules = _load_zone(zone)
    return "UTC" if isinstance(rules, int) else rules.key


@functools.lru_cache(64)
def _load_zone(name: str) -> zoneinfo.ZoneInfo | int:
    """The zone's rules from the tzdata package, never the host's; or its one fixed offset."""
    key = _SHORT_IDS.get(name, name)
    if is_utc(key):
        return 0
    if fixed := re.fullmatch(r"(?:GMT|UTC|UT)?([+-])([0-9]{1,2}):?([0-9]{2})?", key):
        seconds = int(fixed[2]) * 3600 + int(fixed[3] or 0) * 60
        return seconds if fixed[1] == "+" else -seconds
    tzdata = resources.files("tzdata")
    if key not in tzdata.joinpath("zones").read_text().split():
        raise UnsupportedError(f"unknown time zone {name[:80]!r}; a newer tzdata may know it")
    with tzdata.joinpath(f"zoneinfo/{key}").open("rb") as file:
        return zoneinfo.ZoneInfo.from_file(file, key)


def _offset(rules: zoneinfo.ZoneInfo, instant: int) -> int:
    offset = (_EPOCH + datetime.timedelta(seconds=instant)).astimezone(rules).utcoffset()
    return int(offset.total_seconds()) if offset else 0


@functools.lru_cache(4096)
def _transitions(rules: zoneinfo.ZoneInfo, block: int) -> Vector:
    """(from this instant, this offset) rows for one block of time.

    zoneinfo does not list transitions, so each day is probed and each change bisected.
    """
    start, last = block * _BLOCK, (block + 1) * _BLOCK - 1
    found = [(start, _offset(rules, start))]
    for low in range(start, last, SECONDS_PER_DAY):
        high = min(low + SECONDS_PER_DAY, last)
        if _offset(rules, high) != found[-1][1]:
            while high - low > 1:
                middle = (low + high) // 2
                same = _offset(rules, middle) == found[-1][1]
                low, high = (middle, high) if same else (low, middle)
            found.append((high, _offset(rules, high)))
    return np.array(found, np.int64)
