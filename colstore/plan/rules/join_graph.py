"""Join enumeration: bottom-up dynamic programming over the join graph, with a beam.

Sets of relations are bit masks. Trees are built up by size, each from two smaller ones that a key
connects, and only the cheapest few of each size are kept. Relations that nothing connects are
crossed last. A tree's cost is the rows that it hashes, probes with and makes, so a join that
multiplies rows loses to any order that avoids it.
"""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from colstore.expr.functions import call
from colstore.expr.tree import Expr
from colstore.expr.walk import columns_of
from colstore.plan.logical import Join, JoinKey, Plan
from colstore.plan.rules.estimates import Estimator
from colstore.plan.rules.predicates import split_keys
from colstore.plan.rules.shapes import filtered, is_one_row, names_of

# Trees kept per size, times the number of relations. Up to seven relations, none is ever dropped.
_SEARCH_WIDTH = 256
# Putting a row in a hash table costs about this many probes.
_BUILD_COST = 3


@dataclass(frozen=True)
class _Tree:
    relations: int
    neighbours: int
    rows: float
    cost: float = 0
    sides: "tuple[_Tree, _Tree] | None" = None


@dataclass(frozen=True)
class _EqualSet:
    """Expressions that the keys make equal: a = b and b = c also lets a join c."""

    members: dict[int, Expr]
    """By relation number, the largest table first."""
    relations: int
    values: float
    table_rows: dict[int, float]

    def first_in(self, relations: int) -> int:
        return next(number for number in self.members if relations >> number & 1)

    def member_in(self, relations: int) -> Expr:
        return self.members[self.first_in(relations)]


class JoinGraph:
    """Relations to be inner-joined, and the conditions between them."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._plans: list[Plan] = []
        self._relation_of: dict[str, int] = {}
        self._hinted = 0
        self._equal_to: dict[Expr, list[Expr]] = {}
        self._equal_sets: list[_EqualSet] = []
        self._conditions: list[tuple[int, Expr, float]] = []
        self._links: list[int] = []

    def add_relation(self, plan: Plan, hinted: bool) -> None:
        self._relation_of.update(dict.fromkeys(plan.schema.names, len(self._plans)))
        self._hinted |= hinted << len(self._plans)
        self._plans.append(plan)

    def add_key(self, key: JoinKey) -> None:
        left, right = self._mask(key.left), self._mask(key.right)
        if not key.null_safe and left.bit_count() == right.bit_count() == 1:
            merged = [*self._equal_to.get(key.left, [key.left])]
            merged += [e for e in self._equal_to.get(key.right, [key.right]) if e not in merged]
            self._equal_to.update(dict.fromkeys(merged, merged))
            return
        sides = [(key.left, self._plans[_first(left)]), (key.right, self._plans[_first(right)])]
        equality = call("<=>" if key.null_safe else "=", key.left, key.right)
        self._conditions.append((left | right, equality, 1 / self._estimator.domain(sides)))
        if (left | right).bit_count() == 2:
            self._links.append(left | right)

    def add_condition(self, condition: Expr) -> None:
        """It must be on several relations, as predicate pushdown leaves it."""
        mask = self._mask(condition)
        self._conditions.append((mask, condition, self._estimator.selectivity(condition)))
        # Crossing with a scalar subquery costs nothing, and lets its condition filter early.
        if mask.bit_count() == 2 and any(is_one_row(self._plans[n]) for n in _numbers(mask)):
            self._links.append(mask)

    def cheapest_plan(self) -> Plan:
        for members in {id(members): members for members in self._equal_to.values()}.values():
            self._add_equal_set(members)
        trees = [self._search(leaves) for leaves in self._connected_leaves()]
        while len(trees) > 1:
            pairs = itertools.combinations(trees, 2)
            joined = min(itertools.starmap(self._join, pairs), key=lambda tree: tree.rows)
            trees = [tree for tree in trees if not tree.relations & joined.relations] + [joined]
        return self._build(trees[0])

    def _mask(self, expr: Expr) -> int:
        return sum({1 << self._relation_of[name] for name in columns_of(expr)})

    def _add_equal_set(self, exprs: list[Expr]) -> None:
        members: dict[int, Expr] = {}
        for expr in exprs:
            number = _first(self._mask(expr))
            if (twin := members.setdefault(number, expr)) is not expr:
                self._plans[number] = filtered(self._plans[number], [call("=", twin, expr)])
        placed = {number: (expr, self._plans[number]) for number, expr in members.items()}
        rows = {number: self._estimator.table_rows(*placed[number]) for number in members}
        values = self._estimator.domain(list(placed.values()), sample=len(self._plans) > 2)
        members = dict(sorted(members.items(), key=lambda member: -rows[member[0]]))
        mask = sum(1 << number for number in members)
        self._equal_sets.append(_EqualSet(members, mask, values, rows))
        self._links.append(mask)

    def _connected_leaves(self) -> list[list[_Tree]]:
        neighbours: dict[int, int] = defaultdict(int)
        groups = [1 << number for number in range(len(self._plans))]
        for link in self._links:
            touched = sum(group for group in groups if group & link)
            groups = [group for group in groups if not group & link] + [touched]
            for number in _numbers(link):
                neighbours[number] |= link
        rows = [self._estimator.rows(plan) for plan in self._plans]
        return [[_Tree(1 << n, neighbours[n], rows[n]) for n in _numbers(g)] for g in groups]

    def _search(self, leaves: list[_Tree]) -> _Tree:
        by_size = {1: leaves}
        for size in range(2, len(leaves) + 1):
            best: dict[int, _Tree] = {}
            for smaller in range(1, size // 2 + 1):
                for a, b in itertools.product(by_size[size - smaller], by_size[smaller]):
                    if a.neighbours & b.relations and not a.relations & b.relations:
                        tree = self._join(a, b)
                        if tree.relations not in best or tree.cost < best[tree.relations].cost:
                            best[tree.relations] = tree
            ranked = sorted(best.values(), key=lambda tree: tree.cost)
            by_size[size] = ranked[: max(1, _SEARCH_WIDTH // len(leaves))]
        return by_size[len(leaves)][0]

    def _join(self, a: _Tree, b: _Tree) -> _Tree:
        if (self._is_hinted(a), b.rows) > (self._is_hinted(b), a.rows):
            a, b = b, a
        matches = a.rows * b.rows / self._key_values(a.relations, b.relations)
        share = math.prod(share for mask, _, share in self._conditions if _meets_at(mask, a, b))
        rows = max(1.0, matches * share)
        cost = a.cost + b.cost + a.rows + _BUILD_COST * b.rows + rows
        return _Tree(a.relations | b.relations, a.neighbours | b.neighbours, rows, cost, (a, b))

    def _key_values(self, a: int, b: int) -> float:
        """How many values the whole key between two sets of relations takes."""
        sets = [each for each in self._equal_sets if each.relations & a and each.relations & b]
        if len(sets) < 2:
            return sets[0].values if sets else 1
        # The parts of a compound key go together: it has no more values than its table has rows.
        rows = min(max(each.table_rows[each.first_in(side)] for each in sets) for side in (a, b))
        return min(rows, math.prod(each.values for each in sets))

    def _is_hinted(self, tree: _Tree) -> bool:
        return not tree.relations & ~self._hinted

    def _build(self, tree: _Tree) -> Plan:
        if tree.sides is None:
            return self._plans[_first(tree.relations)]
        a, b = tree.sides
        left, right = self._build(a), self._build(b)
        keys = [
            JoinKey(each.member_in(a.relations), each.member_in(b.relations))
            for each in self._equal_sets
            if each.relations & a.relations and each.relations & b.relations
        ]
        conditions = [condition for mask, condition, _ in self._conditions if _meets_at(mask, a, b)]
        more, condition = split_keys(conditions, names_of(left), names_of(right))
        hinted: Literal["right"] | None = "right" if self._is_hinted(b) else None
        return Join("inner", left, right, (*keys, *more), condition, hinted)


def _meets_at(mask: int, a: _Tree, b: _Tree) -> bool:
    """Whether joining the two trees is what first brings these relations together."""
    return bool(mask & a.relations and mask & b.relations) and not mask & ~(
        a.relations | b.relations
    )


def _numbers(mask: int) -> list[int]:
    return [number for number in range(mask.bit_length()) if mask >> number & 1]


def _first(mask: int) -> int:
    return (mask & -mask).bit_length() - 1
