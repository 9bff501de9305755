"""Parses the clauses that group and order rows: GROUP BY, windows, and lists of sort keys.

group  = GROUP BY element, ... [WITH ROLLUP | WITH CUBE | GROUPING SETS (...)]
element = keys | ROLLUP (keys, ...) | CUBE (keys, ...) | GROUPING SETS (element, ...)
window = name | ([name] [PARTITION BY ...] [ORDER BY ...] [(ROWS | RANGE) frame])
frame  = edge | BETWEEN edge AND edge
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

from colstore import limits
from colstore.sql.parse import syntax
from colstore.sql.parse.expressions import ExpressionParser
from colstore.sql.parse.syntax import Expression, Name, WindowSpec

Keys: TypeAlias = tuple[Expression, ...]

MAX_GROUPING_SETS = 4096
_FRAME_UNITS = ("ROWS", "RANGE")


class ClauseParser(ExpressionParser):
    def _distribution(self) -> syntax.Distribution | None:
        token = self.token
        if self.accept("CLUSTER BY"):
            keys = order = self._keys()
        else:
            keys = self._keys() if self.accept("DISTRIBUTE BY") else ()
            order = self._keys(has_direction=True) if self.accept("SORT BY") else ()
        return syntax.Distribution(token, keys, order) if keys or order else None

    def _keys(self, has_direction: bool = False) -> tuple[syntax.OrderItem, ...]:
        """A list that may stand in parentheses."""
        items = self.separated(self._order_item)
        if not has_direction and any(item.descending for item in items):
            raise items[0].error("only ORDER BY and SORT BY take DESC")
        if len(items) == 1 and isinstance(row := items[0].key, syntax.Row):
            return tuple(replace(items[0], key=value) for value in row.values)
        return tuple(items)

    def _order_item(self) -> syntax.OrderItem:
        token, key = self.token, self.expression()
        descending = not self.accept("ASC") and self.accept("DESC")
        nulls_first = self.accept("NULLS FIRST") or not (self.accept("NULLS LAST") or descending)
        return syntax.OrderItem(token, key, descending, nulls_first)

    def _group_by(self) -> tuple[Keys, tuple[Keys, ...]]:
        """All the keys, and the grouping sets, of which a plain GROUP BY has none."""
        self.refuse("GROUP BY ALL")
        if not self.accept("GROUP BY"):
            return (), ()
        elements = self.separated(self._grouping_element)
        _check_sets(math.prod(map(len, elements)))
        sets = list(map(_joined, itertools.product(*elements)))
        keys = _joined(sets)
        if self.accept("WITH ROLLUP"):
            sets = _rollup([(key,) for key in keys])
        elif self.accept("WITH CUBE"):
            sets = _cube([(key,) for key in keys])
        elif self.sees("GROUPING SETS"):
            sets = self._grouping_element()
        elif len(sets) == 1 and keys:
            return keys, ()
        return keys, tuple(sets)

    def _grouping_element(self) -> list[Keys]:
        if self.accept("GROUPING SETS"):
            self._descend()
            sets = [keys for element in self.several(self._grouping_element) for keys in element]
            self._depth -= 1
            _check_sets(len(sets))
            return sets
        if self.word in ("ROLLUP", "CUBE") and self.peek().word == "(":
            spell_out = _rollup if self.advance().word == "ROLLUP" else _cube
            return spell_out(self.several(self._key_list))
        return [self._key_list()]

    def _key_list(self) -> Keys:
        if self.accept("( )"):
            return ()
        key = self.expression()
        return key.values if isinstance(key, syntax.Row) else (key,)

    def _over(self, call: Expression) -> Expression:
        if not isinstance(call, syntax.FunctionCall):
            raise self.error("OVER follows an aggregate or a window function")
        self.expect("OVER")
        return syntax.Over(call.token, call, self._window())

    def _named_windows(self) -> tuple[tuple[Name, WindowSpec], ...]:
        def definition() -> tuple[Name, WindowSpec]:
            name = self.name()
            self.expect("AS")
            return name, self._window()

        return tuple(self.separated(definition)) if self.accept("WINDOW") else ()

    def _window(self) -> WindowSpec:
        token = self.token
        if not self.accept("("):
            return WindowSpec(token, self.name().text)
        has_base = self._sees_identifier() and self.word not in _FRAME_UNITS
        base = self.name().text if has_base else None
        keys: tuple[syntax.OrderItem, ...] = ()
        if self.accept("CLUSTER BY"):
            keys = order = self._keys()
        else:
            if self.accept("PARTITION BY") or self.accept("DISTRIBUTE BY"):
                keys = self._keys()
            is_ordered = self.accept("ORDER BY") or self.accept("SORT BY")
            order = self._keys(has_direction=True) if is_ordered else ()
        frame = self._frame() if self.word in _FRAME_UNITS else None
        self.refuse("GROUPS", "EXCLUDE")
        self.expect(")")
        return WindowSpec(token, base, tuple(item.key for item in keys), order, frame)

    def _frame(self) -> syntax.Frame:
        token = self.advance()
        has_end = self.accept("BETWEEN")
        start = self._frame_edge("PRECEDING")
        end: int | None = 0
        if has_end:
            self.expect("AND")
            end = self._frame_edge("FOLLOWING")
        if start is not None and end is not None and start > end:
            raise token.error("this frame ends before it starts")
        return syntax.Frame(token, token.word, start, end)

    def _frame_edge(self, unbounded_side: str) -> int | None:
        if self.accept("CURRENT ROW"):
            return 0
        if self.accept("UNBOUNDED"):
            self.expect(unbounded_side)
            return None
        distance = self.integer()
        if self.word not in ("PRECEDING", "FOLLOWING"):
            raise self.expected("PRECEDING or FOLLOWING")
        return -distance if self.advance().word == "PRECEDING" else distance


def _check_sets(count: int) -> None:
    limits.check("the number of grouping sets", count, MAX_GROUPING_SETS)


def _joined(lists: Iterable[Keys]) -> Keys:
    return tuple(dict.fromkeys(key for keys in lists for key in keys))


def _rollup(lists: Sequence[Keys]) -> list[Keys]:
    _check_sets(len(lists) + 1)
    return [_joined(lists[:count]) for count in range(len(lists), -1, -1)]


def _cube(lists: Sequence[Keys]) -> list[Keys]:
    _check_sets(2 ** len(lists))
    return list(map(_joined, itertools.product(*((keys, ()) for keys in lists))))
