"""Parses queries by recursive descent.

query   = [WITH name AS (query), ...] term {set-operator term} [ORDER BY ...] [LIMIT ...]
term    = select | (query)
select  = SELECT items [FROM source] [WHERE ...] [GROUP BY ...] [HAVING ...]
source  = primary {join primary [ON ... | USING (...)]}
primary = (table | (query) | VALUES rows | (source)) [alias]
"""

from dataclasses import replace

from colstore.sql.parse import syntax
from colstore.sql.parse.expressions import SET_OPERATORS, ExpressionParser
from colstore.sql.parse.syntax import Aliased, Expression, Name, Query, QueryBody, Source

_JOIN_WORDS = ("INNER", "CROSS", "LEFT", "RIGHT", "FULL", "OUTER", "SEMI", "ANTI", "NATURAL")
_CLAUSES = ("JOIN", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "LIMIT")
_UNSUPPORTED_CLAUSES = (
    *("SORT BY", "DISTRIBUTE BY", "CLUSTER BY", "WINDOW", "QUALIFY"),
    *("FETCH", "FOR UPDATE", "INTO", "PERCENT"),
)


class QueryParser(ExpressionParser):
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
        if self.sees("OFFSET"):
            raise self.error("OFFSET needs a LIMIT before it")
        limit, offset = None, 0
        if self.accept("LIMIT"):
            limit = self._row_count("LIMIT")
            if self.accept(","):
                offset, limit = limit, self._row_count("LIMIT")
            elif self.accept("OFFSET"):
                offset = self._row_count("OFFSET")
        return Query(body.token, body, order, limit, offset)

    def _order_item(self) -> syntax.OrderItem:
        token, key = self.token, self.expression()
        descending = not self.accept("ASC") and self.accept("DESC")
        nulls_first = self.accept("NULLS FIRST") or not (self.accept("NULLS LAST") or descending)
        return syntax.OrderItem(token, key, descending, nulls_first)

    def _row_count(self, clause: str) -> int:
        token = self.token
        if token.kind != "number" or (count := syntax.whole_number(self.expression())) is None:
            raise token.error(f"{clause} needs a whole number")
        return count

    def _select(self) -> syntax.Select:
        token, source = self.token, self._from()  # Hive also takes FROM before SELECT.
        if source and self.sees("INSERT"):
            raise token.error("FROM ... INSERT is not supported; write INSERT ... SELECT ... FROM")
        self.expect("SELECT")
        map_joined = self._hints()
        self.refuse("DISTINCT ON")
        if self.sees("TRANSFORM ("):
            self.refuse("TRANSFORM")
        if not (distinct := self.accept("DISTINCT")) and self.peek().word not in (",", ".", "FROM"):
            self.accept("ALL")
        items = tuple(self.separated(self._select_item))
        source = source or self._from()
        where = self.expression() if self.accept("WHERE") else None
        group_by = self._group_by()
        having = self.expression() if self.accept("HAVING") else None
        return syntax.Select(token, items, distinct, map_joined, source, where, group_by, having)

    def _hints(self) -> tuple[Name, ...]:
        """The tables that MAPJOIN names."""
        tables = []
        if self.accept("/*+"):
            while not self.accept("*/"):
                hint = self.name()
                if hint.text.upper() != "MAPJOIN":
                    raise hint.error(
                        f"the hint {hint.text!r} is not supported; only MAPJOIN(table) is"
                    )
                tables += self.several(self.name)
                self.accept(",")
        return tuple(tables)

    def _select_item(self) -> syntax.SelectItem:
        token, value = self.token, self.expression()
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

    def _group_by(self) -> tuple[Expression, ...]:
        def key() -> Expression:
            self.refuse("GROUPING SETS")
            if self.word in ("ROLLUP", "CUBE") and self.peek().word == "(":
                self.refuse(self.word)
            return self.expression()

        self.refuse("GROUP BY ALL")
        keys = tuple(self.separated(key)) if self.accept("GROUP BY") else ()
        self.refuse("WITH ROLLUP", "WITH CUBE", "GROUPING SETS")
        return keys

    def _from(self) -> Source | None:
        return self._source() if self.accept("FROM") else None

    def _source(self) -> Source:
        """Joins associate to the left, and a comma ranks as they do."""
        source = self._primary_source()
        while self.word in (",", "JOIN", *_JOIN_WORDS):
            source = self._join(source)
            while self.word in ("ON", "USING"):
                source = self._with_condition(self._nested_right(source))
        return source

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
            if isinstance(source, syntax.Join | Aliased):
                raise alias.error("only a table, a query or VALUES can have an alias")
            source = Aliased(alias.token, source, alias.text, self._column_names())
        self.refuse("TABLESAMPLE", "LATERAL VIEW")
        return source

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
            raise token.error("table functions are not supported")
        return syntax.TableRef(token, database, name)

    def values(self) -> syntax.Values:
        def row() -> syntax.Row:
            token = self.token
            values = self.several(self.expression) if self.sees("(") else [self.expression()]
            return syntax.Row(token, tuple(values))

        return syntax.Values(self.advance(), tuple(self.separated(row)))
