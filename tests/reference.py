"""Files from other writers: Hive's are in tests/data, and Apache's are outside the project."""

import datetime
import decimal
import fnmatch
import json
import math
import os
from pathlib import Path

import pyarrow as pa
import pytest

DATA = Path(__file__).resolve().parent / "data"
HIVE = DATA / "hive"
APACHE = Path(os.environ.get("COLSTORE_APACHE_FILES") or DATA.parents[2] / "shared" / "data")
_APACHE_NAMES = (DATA / "apache-files.txt").read_text().split()
_MISSING = [name for name in _APACHE_NAMES if not (APACHE / name).exists()]
if _MISSING and os.environ.get("COLSTORE_REQUIRE_APACHE_FILES"):
    raise FileNotFoundError(f"{APACHE / _MISSING[0]} is missing; see tests/data/README.md")
needs_apache = pytest.mark.skipif(
    bool(_MISSING), reason="Apache's test files are absent; see tests/data/README.md"
)


def apache_files(pattern):
    """One test for each matching file, which is skipped, and so counted, where they are absent."""
    names = fnmatch.filter(_APACHE_NAMES, pattern)
    return [pytest.param(APACHE / name, id=Path(name).name, marks=needs_apache) for name in names]


def hive_files(pattern):
    return [pytest.param(path, id=path.name) for path in sorted(HIVE.glob(pattern))]


def hive_entries(prefix):
    """The manifest's entries for files that Hive wrote under `prefix`."""
    entries = json.loads((HIVE / "manifest.json").read_text())
    return [pytest.param(e, id=e["path"]) for e in entries if e["path"].startswith(prefix)]


def hive_expected(entry):
    lines = (HIVE / entry["expected"]).read_text(encoding="utf-8").split("\n")
    return [json.loads(line) for line in lines if line]


def hive_rows(table):
    """The table's rows, spelled as in the expected files."""
    columns = [[_spell(value) for value in column] for column in table.columns]
    return [list(row) for row in zip(*columns, strict=True)]


def _spell(scalar):
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_map(kind):
        return [[_spell(entry[0]), _spell(entry[1])] for entry in scalar.values]
    if pa.types.is_list(kind):
        return [_spell(item) for item in scalar.values]
    if pa.types.is_struct(kind):
        return {field.name: _spell(scalar[field.name]) for field in kind}
    if pa.types.is_timestamp(kind):
        nanos = scalar.value * {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}[kind.unit]
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=nanos // 10**9)
        return f"{moment.isoformat(' ')}.{nanos % 10**9:09}"
    value = scalar.as_py()
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, decimal.Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        return value.hex()
    return value.isoformat() if isinstance(value, datetime.date) else value
