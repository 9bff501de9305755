"""Checking a columnar file's zone maps against its data, and collecting what is found."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow.buffers import Vector
from colstore.errors import ColstoreError, CorruptFileError
from colstore.expr.zones import Zones

Values: TypeAlias = "pa.Array | pa.ChunkedArray"


@contextmanager
def noting(damage: list[str], kind: type[ColstoreError] = CorruptFileError) -> Iterator[None]:
    """Add an error to `damage`, so that checking can go on after it."""
    try:
        yield
    except kind as error:
        damage.append(str(error))


def overlaps(edges: Vector, start: int, values: Values) -> Iterator[tuple[int, Values]]:
    """Each zone that holds some of the rows, which begin at row `start`, and those rows."""
    edges = (edges - start).clip(0, len(values))
    for zone in np.flatnonzero(np.diff(edges)).tolist():
        yield zone, values[edges[zone] : edges[zone + 1]]


def check_zone(level: str, zones: Zones, zone: int, values: Values) -> None:
    """Raise if some of a zone's values contradict it. `level` says whose statistics they are."""
    if fault := _contradiction(zones, zone, values):
        raise CorruptFileError(f"the {level} statistics {fault}")


def _contradiction(zones: Zones, zone: int, values: Values) -> str | None:
    if values.null_count and not zones.may_be_null[zone]:
        return "deny its NULLs"
    if values.null_count < len(values) and not zones.may_have_value[zone]:
        return "deny its values"
    low, high = zones.lower[zone], zones.upper[zone]
    if pa.types.is_floating(values.type):
        values, low, high = (item.cast(pa.float64()) for item in (values, low, high))
        if not zones.may_be_nan[zone] and pc.any(pc.is_nan(values)).as_py():
            return "deny its NaNs"
    if low.is_valid and pc.any(pc.less(values, low)).as_py():
        return "have too high a minimum"
    if high.is_valid and pc.any(pc.greater(values, high)).as_py():
        return "have too low a maximum"
    return None
