"""Predicate inference: the conditions and join keys that follow from a condition."""

from collections.abc import Iterable, Iterator, Set

from colstore.expr.functions import call
from colstore.expr.tree import TRUE, Call, Column, Expr
from colstore.expr.typing import cast, comparison_type
from colstore.expr.walk import (
    can_fail,
    columns_of,
    conjoin,
    conjuncts,
    disjuncts,
    is_deterministic,
    substitute,
)
from colstore.plan.logical import JoinKey

COMPARISONS = frozenset({"=", "!=", "<", "<=", ">", ">="})
_NULL_IF_ANY_IS = COMPARISONS | {"+", "-", "*", "/", "%", "not", "in", "like", "rlike", "cast"}


def split(condition: Expr | None) -> list[Expr]:
    """The conjuncts, with what all the branches of an OR share taken out of it.

    (a AND b) OR (a AND c)   =>   a, b OR c
    """
    parts = (factor for part in conjuncts(condition) for factor in _factor_or(part))
    return [part for part in parts if part != TRUE]


def _factor_or(condition: Expr) -> list[Expr]:
    """(k AND a) OR (k AND b) becomes k, and a OR b."""
    branches = [conjuncts(branch) for branch in disjuncts(condition)]
    if len(branches) < 2 or not is_deterministic(condition):
        return [condition]
    common = [part for part in branches[0] if all(part in branch for branch in branches[1:])]
    if not common:
        return [condition]
    rest = _any_of([part for part in branch if part not in common] for branch in branches)
    return common if rest is None else [*common, rest]


def _any_of(branches: Iterable[list[Expr]]) -> Expr | None:
    """An OR of ANDs, or None if an empty branch makes it true."""
    found = []
    for branch in branches:
        if (whole := conjoin(branch)) is None:
            return None
        found.append(whole)
    found = list(dict.fromkeys(found))
    return found[0] if len(found) == 1 else call("or", *found)


def implied_by_or(condition: Expr, columns: Set[str]) -> list[Expr]:
    """A weaker condition on `columns` alone: (a1 AND b1) OR (a2 AND b2) implies a1 OR a2."""
    branches = disjuncts(condition)
    if len(branches) < 2 or not is_deterministic(condition):
        return []
    implied = _any_of(
        [part for part in conjuncts(branch) if columns_of(part) <= columns and not can_fail(part)]
        for branch in branches
    )
    return split(implied)


def implied_by_keys(
    conditions: Iterable[Expr], pairs: Iterable[tuple[Expr, Expr]]
) -> Iterator[Expr]:
    """a = b and a < 5 imply b < 5, for each pair (a, b) of equal columns."""
    twins = {a.name: b for a, b in pairs if isinstance(a, Column) and isinstance(b, Column)}
    for condition in conditions:
        match condition:
            case Call(function, (Column(name), other)) | Call(function, (other, Column(name))) if (
                name in twins and function in COMPARISONS | {"in"} and not columns_of(other)
            ):
                yield substitute(condition, {name: twins[name]})


def rejects_nulls(condition: Expr, columns: Set[str]) -> bool:
    """Whether the condition cannot be true of a row in which all of `columns` are NULL."""
    match condition:
        case Call("and", parts):
            return any(rejects_nulls(part, columns) for part in parts)
        case Call("or", parts):
            return all(rejects_nulls(part, columns) for part in parts)
        case Call("isnotnull", (value,)) | Call("not", (Call("isnull", (value,)),)):
            return _becomes_null(value, columns)
    return _becomes_null(condition, columns)


def _becomes_null(expr: Expr, columns: Set[str]) -> bool:
    match expr:
        case Column(name):
            return name in columns
        case Call(function, args) if function in _NULL_IF_ANY_IS:
            return any(_becomes_null(arg, columns) for arg in args)
    return False


def as_join_key(condition: Expr, left: Set[str], right: Set[str]) -> JoinKey | None:
    """The condition as a key, if it equates something of the left with something of the right."""
    if not (isinstance(condition, Call) and condition.function in ("=", "<=>")):
        return None
    for a, b in (condition.args, condition.args[::-1]):
        of_a, of_b = columns_of(a), columns_of(b)
        if of_a and of_b and of_a <= left and of_b <= right:
            kind = a.type if a.type == b.type else comparison_type(a.type, b.type)
            return JoinKey(cast(a, kind), cast(b, kind), condition.function == "<=>")
    return None


def split_keys(
    conditions: Iterable[Expr], left: Set[str], right: Set[str]
) -> tuple[tuple[JoinKey, ...], Expr | None]:
    """A join's keys, and the condition that remains."""
    found = {condition: as_join_key(condition, left, right) for condition in conditions}
    keys = dict.fromkeys(key for key in found.values() if key is not None)
    return tuple(keys), conjoin(condition for condition, key in found.items() if key is None)
