"""Zone map pruning: which rows a predicate could be true for, by statistics alone.

Over a zone, a condition has a set of possible outcomes: true, false and NULL. A zone is skipped
only if true is not among them. Each test here asks about one outcome, for all zones at once; NOT
asks about the opposite one, and whatever is unknown allows both.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore.arrow.buffers import Mask
from colstore.arrow.vectors import mask_of
from colstore.errors import QueryError
from colstore.expr import ranges
from colstore.expr.compute import dates, predicates
from colstore.expr.compute.casts import cast_values, ticks_per_day
from colstore.expr.compute.patterns import like_segments
from colstore.expr.compute.values import integers, null_unless
from colstore.expr.literals import exact_values, grid_of
from colstore.expr.tree import TRUE, Call, Expr, Literal
from colstore.expr.typing import is_bytes, is_moment, is_number
from colstore.expr.walk import path_of
from colstore.expr.zones import ColumnPath, RowRanges, Zones
from colstore.io.stats import ScanStats
from colstore.kernels.common import row_ranges
from colstore.types.storage import plain_type


def surviving_rows(
    expr: Expr | None,
    zones: Mapping[ColumnPath, Zones],
    total_rows: int,
    stats: ScanStats | None = None,
    level: str | None = None,
) -> RowRanges:
    """The rows that the statistics and bloom filters cannot rule out.

    Columns may have zones of different sizes; the unit that is skipped and counted is a run of
    rows between any two edges. `level` names the counter for those that statistics rule out.
    """
    if expr is None or total_rows <= 0:
        return ranges.everything(total_rows)
    predicate = PruningPredicate(zones, _all_edges(zones, total_rows))
    kept = predicate.may_be(expr, True)
    by_statistics = by_both = np.count_nonzero(kept)
    if by_statistics and any(each.bloom for each in zones.values()):
        predicate.probed = kept
        kept = kept & predicate.may_be(expr, True)
        by_both = np.count_nonzero(kept)
    if stats is not None:
        skipped = {level: len(kept) - int(by_statistics)} if level else {}
        stats.add(bloom_skipped=int(by_statistics - by_both), **skipped)
    return ranges.of_zones(kept, predicate.edges)


def _all_edges(zones: Mapping[ColumnPath, Zones], total_rows: int) -> np.ndarray:
    """Every column's edges within the rows, each once. Often they are just one column's own."""
    each = [column.edges for column in zones.values()]
    if len(each) == 1 and row_ranges.is_division(each[0], total_rows):
        return each[0]
    return np.unique(np.clip(np.concatenate([[0, total_rows], *each]), 0, total_rows))


def equality_values(expr: Expr | None, column: str) -> pa.Array | None:
    """The values that `column` must be among for `expr` to be true, or None if any might do."""
    match expr:
        case Call("and" | "or" as connective, operands):
            found = [v for v in (equality_values(e, column) for e in operands) if v is not None]
            if connective == "and":
                return min(found, key=len, default=None)
            return pc.unique(pa.concat_arrays(found)) if len(found) == len(operands) else None
        case Call("=" | "<=>" | "in", (value, Literal(constant))) if constant.is_valid:
            members = _members(constant)
            while isinstance(value, Call) and value.function == "cast":
                value = value.args[0]
                if not _keeps_values(plain_type(value.type), members.type):
                    return None
                members = exact_values(members, plain_type(value.type))
            if path_of(value) == (column,) and not _has_nan(members):
                return _with_both_zeros(members)
    return None


class PruningPredicate:
    """Tests predicates on the runs of rows between `edges`, which include every column's edges."""

    def __init__(self, zones: Mapping[ColumnPath, Zones], edges: np.ndarray) -> None:
        self.zones, self.edges = zones, edges
        self.probed: Mask | None = None
        """The runs worth fetching bloom filters for, once statistics have had their say."""

    def may_be(self, expr: Expr, outcome: bool) -> Mask:
        """The runs in which some row could make `expr` come out as `outcome`."""
        match expr:
            case Literal(value):
                return self._everywhere(value.as_py() is outcome)
            case Call("not", (operand,)):
                return self.may_be(operand, not outcome)
            case Call("and" | "or" as connective, operands):
                needs_all = (connective == "and") == outcome
                answers = (self.may_be(operand, outcome) for operand in operands)
                return functools.reduce(np.logical_and if needs_all else np.logical_or, answers)
            case Call("case", parts):
                answers = (self.may_be(result, outcome) for result in (*parts[1::2], parts[-1]))
                return functools.reduce(np.logical_or, answers)
            case Call("isnull" | "isnotnull" as test, (value,)) if zones := self._zones_of(value):
                wants_null = (test == "isnull") == outcome
                return self._spread(
                    zones, zones.may_be_null if wants_null else zones.may_have_value
                )
            case Call(operator, (value, Literal(constant))) if operator in _TESTS:
                return self._test(operator, value, constant, outcome)
        return self._test("=", expr, TRUE.value, outcome)

    def _test(self, operator: str, value: Expr, constant: pa.Scalar, outcome: bool) -> Mask:
        zones = self._zones_of(value)
        if zones is None or not constant.is_valid:
            return self._everywhere(True)
        possible = zones.may_have_value & _TESTS[operator](zones, operator, constant, outcome)
        if operator == "<=>" and not outcome:
            possible |= zones.may_be_null
        is_lookup = operator in ("=", "<=>", "in") if outcome else operator == "!="
        if is_lookup and zones.bloom and self.probed is not None:
            asked = possible & ranges.overlaps(
                ranges.of_zones(self.probed, self.edges), zones.edges
            )
            members = _members(constant)
            if asked.any() and not _has_nan(members):
                possible = asked & zones.bloom(_with_both_zeros(members), asked)
        return self._spread(zones, possible)

    def _zones_of(self, expr: Expr) -> Zones | None:
        """The statistics of a column, or of a function of one that keeps its order."""
        if path := path_of(expr):
            zones = self.zones.get(path)
        elif isinstance(expr, Call) and expr.function in ("cast", "year"):
            zones = self._zones_of(expr.args[0])
            if zones and expr.function == "year":
                return _of_years(zones)
        else:
            return None
        return zones and _converted(zones, plain_type(expr.type))

    def _spread(self, zones: Zones, answers: Mask) -> Mask:
        """From a column's zones to the runs. Rows that no zone covers are unknown."""
        if zones.edges is self.edges:
            return answers
        places = np.searchsorted(zones.edges, self.edges[:-1], "right")
        return np.concatenate([[True], answers, [True]])[places]

    def _everywhere(self, answer: bool) -> Mask:
        return np.full(len(self.edges) - 1, answer)


def _may_compare(zones: Zones, operator: str, constant: pa.Scalar, outcome: bool) -> Mask:
    operator = "=" if operator == "<=>" else operator
    # Among values that are not NULL the order is total, so false is the opposite test's true.
    operator = operator if outcome else predicates.NEGATED[operator]

    def allows(bounds: pa.Array, test: str) -> Mask:
        return predicates.holds(test, bounds, constant, null=True)

    if operator == "=":
        possible = allows(zones.lower, "<=") & allows(zones.upper, ">=")
    elif operator == "!=":
        possible = allows(zones.lower, "!=") | allows(zones.upper, "!=")
    else:
        possible = allows(zones.lower if operator[0] == "<" else zones.upper, operator)
    if types.is_floating(constant.type) and allows(pa.array([math.nan], constant.type), operator):
        possible |= zones.may_be_nan
    return possible


def _may_be_in(zones: Zones, _: str, constant: pa.Scalar, outcome: bool) -> Mask:
    members = _members(constant)
    count = len(zones.lower)
    if outcome:
        # A stable sort puts a member that equals a bound between that zone's two bounds.
        order = integers(pc.sort_indices(pa.concat_arrays([zones.lower, members, zones.upper])))
        members_before = np.empty(len(order), np.int64)
        members_before[order] = np.cumsum((order >= count) & (order < count + len(members)))
        below = np.where(mask_of(zones.lower.is_valid()), members_before[:count], 0)
        possible = members_before[count + len(members) :] > below
    elif constant.values.null_count:
        return np.zeros(count, np.bool_)
    else:
        one_value = predicates.holds("=", zones.lower, zones.upper, null=False)
        possible = ~(one_value & mask_of(predicates.is_in(zones.lower, constant)))
    if types.is_floating(members.type) and _has_nan(members) == outcome:
        possible |= zones.may_be_nan
    return possible


def _may_be_like(zones: Zones, _: str, constant: pa.Scalar, outcome: bool) -> Mask:
    head, *rest = like_segments(constant.as_py())
    prefix = "".join(map(str, itertools.takewhile(lambda character: character is not None, head)))
    is_whole_head = len(prefix) == len(head)
    if is_whole_head and not rest:
        return _may_compare(zones, "=", pa.scalar(prefix), outcome)
    lower_matches = mask_of(pc.starts_with(zones.lower, prefix))
    if outcome:
        reaches = _may_compare(zones, ">=", pa.scalar(prefix), True)
        return reaches & (lower_matches | _may_compare(zones, "<=", pa.scalar(prefix), True))
    all_match = lower_matches & mask_of(pc.starts_with(zones.upper, prefix))
    return ~(all_match & (is_whole_head and rest == [[]]))


_TESTS = {
    **dict.fromkeys(predicates.MIRRORED, _may_compare),
    "in": _may_be_in,
    "like": _may_be_like,
}


def _converted(zones: Zones, type: pa.DataType) -> Zones | None:
    """The statistics of the values cast to `type`; None if that does not keep their order."""
    stored = plain_type(zones.lower.type)
    if zones.lower.type == type:
        return _without_nan(zones)
    lossless = _keeps_values(stored, type)
    rounded = (is_moment(stored) and is_moment(type)) or (
        is_number(stored) and types.is_floating(type)
    )
    if not lossless and not rounded:
        return None
    try:
        lower, upper = (cast_values(bounds, type=type) for bounds in (zones.lower, zones.upper))
    except QueryError:
        return None
    probe = zones.bloom

    def bloom(values: pa.Array, asked: Mask) -> Mask:
        held = exact_values(values, stored)
        return probe(held, asked) if probe and len(held) else np.zeros_like(asked)

    usable = bloom if probe and lossless else None
    return _without_nan(dataclasses.replace(zones, lower=lower, upper=upper, bloom=usable))


def _without_nan(zones: Zones) -> Zones:
    if not (_has_nan(zones.lower) or _has_nan(zones.upper)):
        return zones
    sound = pc.invert(pc.or_kleene(pc.is_nan(zones.lower), pc.is_nan(zones.upper)))
    lower, upper = null_unless(zones.lower, sound), null_unless(zones.upper, sound)
    return dataclasses.replace(
        zones, lower=lower, upper=upper, may_be_nan=zones.may_be_nan | ~mask_of(sound)
    )


def _of_years(zones: Zones) -> Zones:
    lower, upper = (dates.calendar_field("year", bounds) for bounds in (zones.lower, zones.upper))
    return dataclasses.replace(zones, lower=lower, upper=upper, bloom=None)


def _keeps_values(source: pa.DataType, target: pa.DataType) -> bool:
    """Whether a cast leaves every value as it is, if it succeeds."""
    if source == target or (is_bytes(source) and types.is_binary(target)):
        return True
    if types.is_floating(source) and types.is_floating(target):
        return bool(source.bit_width < target.bit_width)
    a, b = grid_of(source), grid_of(target)
    if a is None or b is None or a.measure != b.measure or b.per_unit % a.per_unit:
        return False
    if types.is_temporal(source):
        return ticks_per_day(source) <= ticks_per_day(target)
    finer = b.per_unit // a.per_unit
    return b.least <= a.least * finer and a.most * finer <= b.most


def _members(constant: pa.Scalar) -> pa.Array:
    """The values that an = or an IN looks for."""
    is_list = isinstance(constant, pa.ListScalar)
    return constant.values.drop_null() if is_list else pa.repeat(constant, 1)


def _has_nan(values: pa.Array) -> bool:
    return bool(types.is_floating(values.type) and pc.is_nan(values).true_count)


def _with_both_zeros(values: pa.Array) -> pa.Array:
    if not types.is_floating(values.type):
        return values
    is_zero = pc.equal(values.cast(pa.float64()), 0.0)
    if not is_zero.true_count:
        return values
    zeros = pa.array([0.0, -0.0]).cast(values.type)
    return pa.concat_arrays([values.filter(pc.invert(is_zero)), zeros])
