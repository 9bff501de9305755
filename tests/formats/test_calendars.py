import datetime
import zoneinfo
from importlib import resources

import numpy as np
import pytest

from colstore.errors import UnsupportedError
from colstore.formats.calendars import rebase_days
from colstore.types.zones import utc_offsets


def julian_day_number(year, month, day):
    year, month = (year - 1, month + 9) if month < 3 else (year, month - 3)
    return 365 * year + year // 4 + (153 * month + 2) // 5 + day - 719_471


@pytest.mark.parametrize("year", [1, 100, 200, 300, 400, 1000, 1200, 1500, 1582])
@pytest.mark.parametrize(("month", "day"), [(1, 1), (2, 28), (3, 1), (10, 4)])
def test_a_julian_date_keeps_its_label(year, month, day):
    rebased = rebase_days(np.array([julian_day_number(year, month, day), -141_427], np.int32))
    expected = [datetime.date(year, month, day), datetime.date(1582, 10, 15)]
    assert rebased.astype("datetime64[D]").tolist() == expected


@pytest.mark.parametrize("name", ["America/Los_Angeles", "Australia/Lord_Howe"])
def test_offsets_agree_with_zoneinfo(name):
    with resources.files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        zone = zoneinfo.ZoneInfo.from_file(file)
    instants = np.random.default_rng(0).integers(-(10**10), 2 * 10**11, 60)
    instants = np.concatenate([instants, 1_710_064_800 + np.arange(-2, 2)])
    expected = [datetime.datetime.fromtimestamp(t, zone).utcoffset() for t in instants.tolist()]
    assert utc_offsets(name, instants).tolist() == [e.total_seconds() for e in expected]


def test_javas_names_and_history():
    ancient = np.array([-(10**10)])
    assert utc_offsets("PST", ancient, java_util=True).tolist() == [-8 * 3600]
    assert utc_offsets("GMT+05:30", ancient).tolist() == [19_800]
    with pytest.raises(UnsupportedError, match="unknown time zone"):
        utc_offsets("../zones", ancient)
