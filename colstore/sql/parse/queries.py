"""Parses queries by recursive descent.

query   = [WITH name AS (query), ...] term {set-operator term} [order] [LIMIT ...]
order   = ORDER BY ... | CLUSTER BY ... | [DISTRIBUTE BY ...] [SORT BY ...]
term    = select | (query)
select  = SELECT items [FROM source] [WHERE ...] [GROUP BY ...] [HAVING ...] [WINDOW ...]
source  = primary {join primary [ON ... | USING (...)]}
primary = (table [TABLESAMPLE (...)] | (query) | VALUES rows | (source)) [alias] {lateral}
lateral = LATERAL VIEW [OUTER] function(...) name [AS column, ...]
"""

import re
from dataclasses import replace

from colstore.sql.parse import syntax
from colstore.sql.parse.clauses import ClauseParser
from colstore.sql.parse.expressions import SET_OPERATORS
from colstore.sql.parse.syntax import Aliased, Name, Query, QueryBody, Source

_JOIN_WORDS = ("INNER", "CROSS", "LEFT", "RIGHT", "FULL", "OUTER", "SEMI", "ANTI", "NATURAL")
_CLAUSES = (
    *("JOIN", "WHERE", "GROUP BY", "HAVING", "WINDOW", "ORDER BY"),
    *("CLUSTER BY", "DISTRIBUTE BY", "SORT BY", "LIMIT"),
)
_UNSUPPORTED_CLAUSES = ("QUALIFY", "FETCH", "FOR UPDATE", "INTO", "PERCENT")
_BYTE_UNITS = "BKMG"


class QueryParser(ClauseParser):
    def query(self, common_tables: tuple[Aliased, ...] = ()) -> Query:
        """`common_tables` are from a WITH that stood before INSERT."""
        self._descend()
        common_tables += self.common_tables()
        query = self._ordered(self._term())
        if self.word in SET_OPERATORS:
            query = self._set_operations(query)
        self.refuse(*_UNSUPPORTED_CLAUSES)
        if self.word in _JOIN_WORDS or any(map(self.sees, _CLAUSES)):
            raise self.error(f"this clause is out of place; the order is {', '.join(_CLAUSES)}")
        self._depth -= 1
        return replace(query, common_tables=common_tables)

    def query_over(self, source: Source, common_tables: tuple[Aliased, ...]) -> Query:
        """The query of one INSERT in `FROM source INSERT ... INSERT ...`."""
        query = self._ordered(self._select(source))
        return replace(query, common_tables=common_tables)

    def common_tables(self) -> tuple[Aliased, ...]:
        self.refuse("WITH RECURSIVE")
        return tuple(self.separated(self._common_table)) if self.accept("WITH") else ()

    def _common_table(self) -> Aliased:
        name, columns = self.name(), self._column_names()
        self.expect("AS")
        self.refuse("MATERIALIZED", "NOT MATERIALIZED")
        return Aliased(name.token, self._subquery(), name.text, columns)

    def _column_names(self) -> tuple[Name, ...]:
        return tuple(self.several(self.name)) if self.sees("(") else ()

    def _subquery(self) -> Query:
        self.expect("(")
        query = self.query()
        self.expect(")")
        return query

    def _term(self) -> QueryBody:
        return self._subquery() if self.sees("(") else self._select()

    def _set_operations(self, first: Query) -> Query:
        """ORDER BY and LIMIT belong to the operand before them, or after the last, to the whole."""
        left: QueryBody = first
        while self.word in SET_OPERATORS:
            token = self.advance()
            if distinct := not self.accept("ALL"):
                self.accept("DISTINCT")
            self.refuse("BY NAME")
            last = self._ordered(self._term())
            operands: tuple[QueryBody, ...] = (left,)
            if (  # A chain of unions is one node, as far back as this one covers them.
                isinstance(left, syntax.SetOperation)
                and left.operator == token.word == "UNION"
                and (distinct or not left.distinct)
            ):
                operands = left.operands
            right = last if self.word in SET_OPERATORS else last.body
            left = syntax.SetOperation(token, token.word, distinct, (*operands, right))
        return replace(last, token=first.token, body=left)

    def _ordered(self, body: QueryBody) -> Query:
        order = tuple(self.separated(self._order_item)) if self.accept("ORDER BY") else ()
        distribution = self._distribution()
        if order and distribution:
            raise distribution.error("ORDER BY sorts in one reducer; write SORT BY in its place")
        if self.sees("OFFSET"):
            raise self.error("OFFSET needs a LIMIT before it")
        limit, offset = None, 0
        if self.accept("LIMIT"):
            limit = self._row_count("LIMIT")
            if self.accept(","):
                offset, limit = limit, self._row_count("LIMIT")
            elif self.accept("OFFSET"):
                offset = self._row_count("OFFSET")
        return Query(body.token, body, order, limit, offset, distribution=distribution)

    def _row_count(self, clause: str) -> int:
        token = self.token
        if token.kind != "number" or (count := syntax.whole_number(self.expression())) is None:
            raise token.error(f"{clause} needs a whole number")
        return count

    def _select(self, source: Source | None = None) -> syntax.Select:
        token, source = self.token, source or self.from_clause()  # Hive takes FROM first too.
        if not self.sees("SELECT") and self.sees_ahead("USING"):
            raise self.error("MAP and REDUCE are forms of TRANSFORM, which is not supported")
        self.expect("SELECT")
        map_joined = self._hints()
        self.refuse("DISTINCT ON")
        if self.sees("TRANSFORM ("):
            self.refuse("TRANSFORM")
        if not (distinct := self.accept("DISTINCT")) and self.peek().word not in (",", ".", "FROM"):
            self.accept("ALL")
        items = tuple(self.separated(self._select_item))
        source = source or self.from_clause()
        views = self._lateral_views()
        where = self.expression() if self.accept("WHERE") else None
        group_by, sets = self._group_by()
        having = self.expression() if self.accept("HAVING") else None
        select = syntax.Select(token, items, distinct, map_joined, source, where, group_by, having)
        return replace(
            select, grouping_sets=sets, windows=self._named_windows(), lateral_views=views
        )

    def _hints(self) -> tuple[Name, ...]:
        """The tables that MAPJOIN names."""
        tables = []
        if self.accept("/*+"):
            while not self.accept("*/"):
                hint = self.name()
                if hint.text.upper() not in ("MAPJOIN", "STREAMTABLE"):
                    raise hint.error(
                        f"the hint {hint.text!r} is not supported; MAPJOIN and STREAMTABLE are"
                    )
                named = self.several(self.name)
                # The larger side is streamed anyway, and a build side that is too large spills.
                tables += named if hint.text.upper() == "MAPJOIN" else []
                self.accept(",")
        return tuple(tables)

    def _select_item(self) -> syntax.SelectItem:
        token, value = self.token, self.expression()
        if self.sees("AS ("):
            self.advance()
            return syntax.SelectItem(token, value, None, self._column_names())
        alias = None if isinstance(value, syntax.Star) else self._alias()
        return syntax.SelectItem(token, value, alias.text if alias else None)

    def _alias(self) -> Name | None:
        if self.accept("AS"):
            return self.string() if self.token.kind == "string" else self.name()
        # These are not reserved, so only what follows tells an alias from a clause.
        may_be_clause = self.word in ("LIMIT", "OFFSET", "WINDOW", "GROUPING", *_JOIN_WORDS)
        if may_be_clause and self.peek().word not in (",", "FROM"):
            return None
        return self.name() if self._sees_identifier() else None

    def from_clause(self) -> Source | None:
        return self._source() if self.accept("FROM") else None

    def _source(self) -> Source:
        """Joins associate to the left, and a comma ranks as they do."""
        source = self._primary_source()
        while self.word in (",", "JOIN", *_JOIN_WORDS):
            source = self._join(source)
            while self.word in ("ON", "USING"):
                source = self._with_condition(self._nested_right(source))
            source = self._with_lateral_views(source)
        return source

    def _with_lateral_views(self, source: Source) -> Source:
        for view in self._lateral_views():
            source = syntax.Lateral(view.token, source, view)
        return source

    def _lateral_views(self) -> tuple[syntax.LateralView, ...]:
        views = []
        while self.accept("LATERAL VIEW"):
            is_outer, call = self.accept("OUTER"), self._primary()
            if not isinstance(call, syntax.FunctionCall):
                raise call.error("LATERAL VIEW takes a table function, such as explode(...)")
            name = "" if self.sees("AS") else self.name().text
            columns = tuple(self.separated(self.name)) if self.accept("AS") else ()
            views.append(syntax.LateralView(call.token, call, is_outer, name, columns))
        return tuple(views)

    def _nested_right(self, join: syntax.Join) -> syntax.Join:
        """Before the second ON of `a JOIN b JOIN c ON x ON y`: `a JOIN (b JOIN c ON x)`."""
        if not isinstance(outer := join.left, syntax.Join):
            raise self.error(f"this {self.word} belongs to no JOIN")
        if outer.on or outer.using:
            outer = self._nested_right(outer)
        return replace(outer, right=replace(join, left=outer.right))

    def _join(self, left: Source) -> syntax.Join:
        token, words = self.token, []
        if self.accept(","):
            return syntax.Join(token, "CROSS", left, self._primary_source())
        while self.word in _JOIN_WORDS:
            words.append(self.advance().word)
        self.expect("JOIN")
        join = syntax.Join(token, " ".join(words), left, self._primary_source())
        return self._with_condition(join)

    def _with_condition(self, join: syntax.Join) -> syntax.Join:
        if self.accept("USING"):
            return replace(join, using=tuple(self.several(self.name)))
        return replace(join, on=self.expression()) if self.accept("ON") else join

    def _primary_source(self) -> Source:
        source = self._unaliased_source()
        if alias := self._alias():
            if isinstance(source, syntax.Join | syntax.Lateral | Aliased):
                raise alias.error("only a table, a query or VALUES can have an alias")
            source = Aliased(alias.token, source, alias.text, self._column_names())
        if self.sees("TABLESAMPLE"):
            raise self.error("TABLESAMPLE follows a table's name, before any alias")
        return self._with_lateral_views(source)

    def _unaliased_source(self) -> Source:
        token = self.token
        if self._sees_subquery():
            return self._subquery()
        if self.accept("("):
            self._descend()
            source = self._source()
            self.expect(")")
            self._depth -= 1
            return source
        if self.sees("VALUES"):
            return self.values()
        if not self._sees_identifier():
            raise self.expected("a table")
        database, name = None, self.name().text
        if self.accept("."):
            database, name = name, self.name().text
        if self.sees("("):
            raise token.error("table functions are not supported in FROM; use LATERAL VIEW")
        elif database is None and "." in name:  # As SHOW CREATE TABLE quotes it: `db.table`.
            database, _, name = name.partition(".")
        return syntax.TableRef(token, database, name, self._sample())

    def _sample(self) -> syntax.BucketSample | syntax.SizeSample | None:
        if not self.accept("TABLESAMPLE"):
            return None
        self.expect("(")
        sample = self._bucket_sample() if self.sees("BUCKET") else self._size_sample()
        self.expect(")")
        return sample

    def _bucket_sample(self) -> syntax.BucketSample:
        token, number = self.advance(), self.integer()
        self.expect("OUT OF")
        buckets = self.integer()
        if not 1 <= number <= buckets:
            raise token.error(f"there is no bucket {number} out of {buckets}; the first is 1")
        keys = self.separated(self.expression) if self.accept("ON") else ()
        return syntax.BucketSample(token, number, buckets, tuple(keys))

    def _size_sample(self) -> syntax.SizeSample:
        token = self.token
        if size := re.fullmatch(rf"([0-9]{{1,15}})([{_BYTE_UNITS}])", self.word):
            self.advance()
            return syntax.SizeSample(
                token, int(size[1]) * 1024 ** _BYTE_UNITS.index(size[2]), "BYTES"
            )
        if self.peek().word == "ROWS":
            rows = self.integer()
            return syntax.SizeSample(token, rows, self.advance().word)
        if self.peek().word != "PERCENT" or not re.fullmatch(r"\d*\.?\d+", token.text):
            raise self.expected("BUCKET, n ROWS, n PERCENT or a size such as 100M")
        if not 0 < float(token.text) <= 100:
            raise token.error("a sample is above 0 and at most 100 PERCENT")
        self.advance(2)
        return syntax.SizeSample(token, float(token.text), "PERCENT")

    def values(self) -> syntax.Values:
        def row() -> syntax.Row:
            token = self.token
            values = self.several(self.expression) if self.sees("(") else [self.expression()]
            return syntax.Row(token, tuple(values))

        return syntax.Values(self.advance(), tuple(self.separated(row)))
