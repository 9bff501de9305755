"""Zone maps from a file's statistics and bloom filters, less whatever cannot be trusted."""

import decimal
import functools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from colstore.arrow.buffers import Mask, Vector
from colstore.arrow.vectors import numbers_of
from colstore.errors import SchemaError, located
from colstore.expr.zones import ColumnPath, Zones
from colstore.formats import calendars
from colstore.formats.orc import proto
from colstore.formats.orc.footer import Tail
from colstore.formats.orc.proto import Kind, Message, StreamKind, optional
from colstore.formats.orc.read import bloom
from colstore.formats.orc.read.stripe import Stripe
from colstore.formats.orc.schema import STRINGS, TIMESTAMPS, Column
from colstore.types import storage
from colstore.types.conversion import convert_column
from colstore.types.storage import is_utf8
from colstore.types.units import PER_SECOND, SECONDS_PER_DAY

_UNKNOWN = proto.new("ColumnStatistics")
_INTEGERS = (Kind.BYTE, Kind.SHORT, Kind.INT, Kind.LONG)
_FLOATS = (Kind.FLOAT, Kind.DOUBLE)
_HASHED = (*_INTEGERS, *_FLOATS, *STRINGS, *TIMESTAMPS, Kind.BINARY, Kind.DATE, Kind.DECIMAL)
_DECIMALS = decimal.Context(prec=100, traps=[])
_LONGEST_CHAR = 65_535
# Other writers' statistics and values disagree about earlier times: by a second around fractions,
# and by minutes or hours about old time zones. None is off by a day.
_RELIABLE_FROM = SECONDS_PER_DAY


class Target(NamedTuple):
    """A column that a path leads to, and the type of its bounds."""

    column: Column
    type: pa.DataType


class ZoneMapReader:
    """Turns one file's ColumnStatistics into zones."""

    def __init__(
        self, tail: Tail, schema: pa.Schema, columns: Mapping[str, Column], is_hybrid: bool
    ) -> None:
        self._tail, self._schema, self._columns = tail, schema, columns
        self._provenance, self._is_hybrid = tail.provenance, is_hybrid

    def file_zones(self, paths: Sequence[ColumnPath]) -> dict[ColumnPath, Zones]:
        return self._merged_zones(paths, [self._tail.rows], [self._tail.footer.statistics])

    def stripe_zones(
        self, tails: Sequence[Tail], paths: Sequence[ColumnPath]
    ) -> dict[ColumnPath, Zones]:
        """Those of this file, or of several that are like it, one after another."""
        rows = [stripe.number_of_rows for tail in tails for stripe in tail.footer.stripes]
        known = [each.col_stats for tail in tails for each in tail.stripe_statistics]
        return self._merged_zones(paths, rows, known if len(known) == len(rows) else [])

    def group_zones(self, stripe: Stripe, paths: Sequence[ColumnPath]) -> dict[ColumnPath, Zones]:
        zones = {}
        for path, target in self.targets(paths).items():
            if entries := stripe.row_index(target.column.id):
                edges = np.minimum(np.arange(len(entries) + 1) * stripe.stride, stripe.rows)
                kind = self.bloom_stream(stripe, target.column)
                probe = kind and functools.partial(self._probe, stripe, target.column, kind)
                known = [entry.statistics for entry in entries]
                zones[path] = self._zones(target, edges, known, True, probe)
        return zones

    def targets(self, paths: Sequence[ColumnPath]) -> dict[ColumnPath, Target]:
        found = {path: self._target(path) for path in paths}
        return {path: target for path, target in found.items() if target is not None}

    def _target(self, path: ColumnPath) -> Target | None:
        if (column := self._columns.get(path[0])) is None:
            return None
        kind = storage.plain_type(self._schema.field(path[0]).type)
        for name in path[1:]:
            if column.kind != Kind.STRUCT or (at := kind.get_field_index(name)) < 0:
                return None
            column, kind = column.children[at], kind.field(at).type
        return None if column.kind == Kind.UNION else Target(column, kind)

    def _merged_zones(
        self, paths: Sequence[ColumnPath], rows: Sequence[int], known: Sequence[Sequence[Message]]
    ) -> dict[ColumnPath, Zones]:
        edges = np.cumsum([0, *rows], dtype=np.int64)
        zones = {}
        for path, target in self.targets(paths).items() if known else ():
            number = target.column.id
            own = [columns[number] if number < len(columns) else _UNKNOWN for columns in known]
            zones[path] = self._zones(target, edges, own, self._provenance.trusts_merged_maxima)
        return zones

    def _zones(
        self,
        target: Target,
        edges: Vector,
        known: Sequence[Message],
        has_maxima: bool,
        probe: Any = None,
    ) -> Zones:
        column = target.column
        counts = [optional(statistics, "number_of_values") for statistics in known]
        has_null = [optional(statistics, "has_null") for statistics in known]
        rows = np.diff(edges).tolist()
        is_trusted = self._provenance.trusts_bounds(column)
        bounds = [
            self._bounds(column, statistics) if is_trusted and count else (None, None)
            for statistics, count in zip(known, counts, strict=True)
        ]
        is_float = column.kind in _FLOATS
        sums = [optional(s.double_statistics, "sum") if is_float else 0 for s in known]
        return Zones(
            edges,
            lower=_bound_array([low for low, _ in bounds], target),
            upper=_bound_array([high if has_maxima else None for _, high in bounds], target),
            # A child's has_null says nothing of its parent, but its count does.
            may_be_null=np.array(
                [n is not False or c != r for n, c, r in zip(has_null, counts, rows, strict=True)]
            ),
            # No values and no NULLs may be Hive's way of knowing nothing (HIVE-20604).
            may_have_value=np.array(
                [c != 0 or not n for n, c in zip(has_null, counts, strict=True)]
            ),
            may_be_nan=np.array([total is None or math.isnan(total) for total in sums]),
            bloom=probe,
        )

    def _bounds(self, column: Column, statistics: Message) -> tuple[Any, ...]:
        """Numbers as the stored type holds them, or bytes. None is unknown."""
        if column.kind in _INTEGERS:
            return _pair(statistics.int_statistics)
        if column.kind in _FLOATS:
            return _float_bounds(statistics.double_statistics)
        if column.kind in STRINGS:
            return _string_bounds(statistics.string_statistics, column.kind == Kind.CHAR)
        if column.kind in TIMESTAMPS and column.instant_zone is None:  # Bounds are wall clocks.
            return self._timestamp_bounds(statistics.timestamp_statistics, column.field.type.unit)
        if column.kind == Kind.DATE:
            low, high = _pair(statistics.date_statistics)
            return self._rebased(low, 1), self._rebased(high, 1)
        if column.kind == Kind.DECIMAL:
            low, high = _pair(statistics.decimal_statistics)
            kind = column.field.type
            return _unscaled(low, kind, math.floor), _unscaled(high, kind, math.ceil)
        if column.kind == Kind.BOOLEAN and statistics.bucket_statistics.count:
            trues = statistics.bucket_statistics.count[0]
            return trues == statistics.number_of_values, trues > 0
        return None, None

    def _rebased(self, value: int | None, per_day: int) -> int | None:
        if value is None or not self._is_hybrid or value // per_day >= calendars.GREGORIAN_START:
            return value
        day = value // per_day
        return value + (int(calendars.rebase_days(np.array([day]))[0]) - day) * per_day

    def _timestamp_bounds(self, known: Message, unit: str) -> tuple[int | None, ...]:
        def bound(millis: int | None, stored_nanos: int, default: int, margin: int) -> int | None:
            millis = self._rebased(millis, SECONDS_PER_DAY * 1000)
            if millis is None:
                return None
            if millis < _RELIABLE_FROM * 1000 and not self._provenance.is_ours:
                millis += margin * 1000
            # Nanoseconds are stored plus one.
            nanos = stored_nanos - 1 if 0 < stored_nanos <= 10**6 else default
            return (millis * 10**6 + nanos) // (10**9 // PER_SECOND[unit])

        return (
            bound(optional(known, "minimum_utc"), known.minimum_nanos, 0, -SECONDS_PER_DAY),
            bound(optional(known, "maximum_utc"), known.maximum_nanos, 999_999, SECONDS_PER_DAY),
        )

    def bloom_stream(self, stripe: Stripe, column: Column) -> StreamKind | None:
        """The kind of stream that holds a usable filter for the column."""
        is_ours = self._provenance.is_ours
        # Seconds floored from another writer's file have lost the milliseconds that were hashed.
        if column.kind not in _HASHED or (
            column.kind in TIMESTAMPS and column.field.type.unit == "s" and not is_ours
        ):
            return None
        is_retyped = column.kind != self._tail.footer.types[column.id].kind
        is_moved = column.instant_zone is not None
        if is_retyped or is_moved or (column.kind == Kind.DECIMAL and self._tail.has_decimal64):
            return None
        encoding = stripe.encoding(column.id).bloom_encoding
        for kind in (StreamKind.BLOOM_FILTER_UTF8, StreamKind.BLOOM_FILTER):
            if stripe.footer.has(column.id, kind) and self._provenance.trusts_bloom(
                column, kind, encoding
            ):
                return kind
        return None

    def bloom_hashes(self, column: Column, values: pa.Array) -> Vector | None:
        """The hashes under which the writer would have filed the values; None if that is unsure."""
        try:
            values = convert_column(values, column.field.type)
        except SchemaError:
            return None
        if column.kind == Kind.CHAR:
            import pyarrow.compute as pc

            # Older Java writers padded to a number of bytes, not of characters.
            is_ascii = pc.all(pc.string_is_ascii(values), min_count=0).as_py()
            if not self._provenance.is_ours and not is_ascii:
                return None
            values = pc.utf8_rpad(values, min(column.maximum_length, _LONGEST_CHAR))
        elif column.kind in (*TIMESTAMPS, Kind.DATE) and not self._provenance.is_ours:
            if column.kind == Kind.DATE:
                earliest = calendars.GREGORIAN_START if self._is_hybrid else -(2**31)
            else:
                earliest = _RELIABLE_FROM * PER_SECOND[values.type.unit]
            if (numbers_of(values.drop_null()) < earliest).any():
                return None
        return bloom.hash_values(column, values)

    def _probe(
        self, stripe: Stripe, column: Column, kind: StreamKind, values: pa.Array, wanted: Mask
    ) -> Mask:
        found = wanted.copy()
        if (hashes := self.bloom_hashes(column, values)) is not None and wanted.any():
            with located(f"stripe {stripe.number}"):
                filters = stripe.bloom_filters(column.id, kind)
            for group in np.flatnonzero(wanted).tolist() if filters else ():
                found[group] = bloom.count_present(hashes, filters[group]) > 0
        return found


def _pair(known: Message) -> tuple[Any, Any]:
    return optional(known, "minimum"), optional(known, "maximum")


def _float_bounds(known: Message) -> tuple[float | None, float | None]:
    low, high = _pair(known)
    # Java's bounds stick at a NaN that comes first, and only the sum shows that there was one.
    if low is None or high is None or not low <= high or math.isnan(known.sum):
        return None, None
    return low or -0.0, high or 0.0


def _string_bounds(known: Message, is_padded: bool) -> tuple[bytes | None, ...]:
    low, high = _pair(known)
    low = optional(known, "lower_bound") if low is None else low
    high = optional(known, "upper_bound") if high is None else high
    if low and is_padded:
        # Without its padding, a value sorts before those that go on with a control character.
        low = re.split(rb"[\0- ]", low, maxsplit=1)[0]
    return tuple(text if text is not None and is_utf8(text) else None for text in (low, high))


def _unscaled(text: bytes | None, kind: pa.DataType, outward: Any) -> int | None:
    if text is None:
        return None
    number = _DECIMALS.create_decimal(text[:200].decode("ascii", "replace"))
    number = number.scaleb(kind.scale, _DECIMALS)
    if not number.is_finite() or number.copy_abs() > 10**kind.precision - 1:
        return None
    return int(outward(number))


def _bound_array(values: Sequence[Any], target: Target) -> pa.Array:
    """Built from buffers, since `pa.array` of a list would import pandas."""
    kind, count = target.column.field.type, len(values)
    if pa.types.is_primitive(kind) and target.column.kind not in (*_FLOATS, Kind.BOOLEAN):
        most = 1 << (kind.bit_width - 1)
        values = [v if v is not None and -most <= v < most else None for v in values]
    if all(value is None for value in values):
        return pa.nulls(count, target.type)
    held: list[Any] = [np.packbits([v is not None for v in values], bitorder="little")]
    if target.column.kind in STRINGS:
        texts = [value or b"" for value in values]
        held += [np.cumsum([0, *map(len, texts)], dtype=np.int32), b"".join(texts)]
    elif target.column.kind == Kind.BOOLEAN:
        held.append(np.packbits([bool(value) for value in values], bitorder="little"))
    elif target.column.kind in _FLOATS:
        with np.errstate(over="ignore"):
            held.append(np.array(values, np.float64).astype(f"f{kind.byte_width}"))
    else:
        width = kind.byte_width
        held.append(b"".join([(v or 0).to_bytes(width, "little", signed=True) for v in values]))
    array = pa.Array.from_buffers(kind, count, [pa.py_buffer(part) for part in held])
    try:
        return convert_column(array, target.type)
    except SchemaError:
        return pa.nulls(count, target.type)
