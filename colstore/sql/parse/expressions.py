"""Parses expressions by precedence climbing, with the ranks of Hive's IdentifiersParser.g."""

import re
from functools import cached_property

from colstore import limits
from colstore.sql.parse import syntax
from colstore.sql.parse.cursor import Cursor
from colstore.sql.parse.script import Statement
from colstore.sql.parse.syntax import Constant, Expression, FunctionCall, Operator
from colstore.sql.parse.tokenizer import Token

# From the loosest to the tightest. Hive puts IS just below the signs, where `a + b IS NULL` is a
# type error; here it takes in the arithmetic.
_OR, _AND, _NOT, _EQUALITY, _COMPARISON, _IS = range(6)
_BIT_OR, _BIT_AND, _CONCAT, _SUM, _PRODUCT, _BIT_XOR, _SIGN = range(6, 13)
_RANKS = {
    "OR": _OR,
    "AND": _AND,
    **dict.fromkeys(("=", "!=", "<=>"), _EQUALITY),
    **dict.fromkeys(("<", "<=", ">", ">="), _COMPARISON),
    **dict.fromkeys(("LIKE", "RLIKE", "REGEXP", "IN", "BETWEEN"), _COMPARISON),
    "IS": _IS,
    "|": _BIT_OR,
    "&": _BIT_AND,
    "||": _CONCAT,
    **dict.fromkeys(("+", "-"), _SUM),
    **dict.fromkeys(("*", "/", "%", "DIV"), _PRODUCT),
    "^": _BIT_XOR,
}
_FUNCTION_OF = {"||": "concat", "REGEXP": "rlike"}
_PREFIXES = {
    "NOT": ("not", _NOT),
    "-": ("negative", _SIGN),
    "+": ("positive", _SIGN),
    "~": ("~", _SIGN),
}
_PATTERN_MATCHES = ("LIKE", "RLIKE", "REGEXP")
_NEGATABLE = ("IN", "BETWEEN", *_PATTERN_MATCHES)

SET_OPERATORS = ("UNION", "INTERSECT", "EXCEPT", "MINUS")
QUERY_STARTS = ("SELECT", "WITH", "FROM")
# Far fewer than Hive reserves: only the words that would make the grammar ambiguous.
_RESERVED = {
    *("AND", "AS", "BETWEEN", "CROSS", "DISTINCT", "ELSE", "FETCH", "FOR", "HAVING", "INNER"),
    *("INSERT", "INTO", "JOIN", "LATERAL", "NOT", "ON", "OR", "OUTER", "QUALIFY", "TABLESAMPLE"),
    *("THEN", "USING", "VALUES", "WHEN", "WHERE"),
    *(*_PATTERN_MATCHES, *SET_OPERATORS, *QUERY_STARTS),
}
_EXTRACTED = {
    **{n: n for n in ("year", "quarter", "month", "day", "dayofweek", "hour", "minute", "second")},
    "week": "weekofyear",
}
_UNIT = re.compile("(YEAR|MONTH|DAY|HOUR|MINUTE|SECOND)S?")


def parse_expression(text: str) -> Expression:
    """The tree of one expression with no subquery, which must be all of `text`."""
    parser = ExpressionParser(Statement(text, text))
    tree = parser.expression()
    if not parser.at_end and (parser.word, parser.peek().kind) != (";", "end"):
        raise parser.expected("an operator or the end")
    return tree


def _is_amount(node: Expression) -> bool:
    """Whether a unit after it makes an interval: a number or a string, with or without a sign."""
    is_signed = isinstance(node, Operator) and node.name in ("negative", "positive")
    value = next(node.children()) if is_signed else node
    return isinstance(value, Constant) and value.kind in ("number", "string")


class ExpressionParser(Cursor):
    _depth = 0

    def expression(self, least: int = _OR) -> Expression:
        """An operand, and the operators after it whose rank is at least `least`."""
        self._descend()
        left = self._prefixed()
        # `14 days` is an interval, but `seconds / 60 minutes` ends with an alias.
        if least <= _PRODUCT and _UNIT.fullmatch(self.word) and _is_amount(left):
            left = self._with_unit(left)
        while True:
            negated = self.word == "NOT" and self.peek().word in _NEGATABLE
            rank = _COMPARISON if negated else _RANKS.get(self.word)
            if rank is None or rank < least:
                break
            if negated:
                left = Operator(self.advance(), "not", (self._infix(left, rank),))
            else:
                left = self._infix(left, rank)
        self._depth -= 1
        return left

    def _descend(self) -> None:
        """Count a level of recursion, so that no text can exhaust the stack."""
        self._depth += 1
        limits.check("the depth of an expression or query", self._depth, limits.EXPRESSION_DEPTH)

    def _subquery(self) -> syntax.Query:
        """A query in parentheses. `QueryParser` has the grammar, which filters need not load."""
        raise self.error("a subquery is not supported here")

    def _over(self, call: Expression) -> Expression:
        raise call.error("a window function (OVER) is not supported here")

    def _sees_subquery(self, ahead: int = 0) -> bool:
        return self._at + ahead in self._subquery_starts

    @cached_property
    def _subquery_starts(self) -> set[int]:
        """The parentheses that hold a query: `((SELECT 1) UNION ...)`, not `((SELECT 1) + 1)`."""
        words = [token.word for token in self._tokens]
        starts, opened = set(), []
        for at, word in enumerate(words):
            if word == "(":
                opened.append(at)
                if words[at + 1] in QUERY_STARTS:
                    starts.add(at)
            elif word == ")" and opened:
                inner = opened.pop()
                goes_on = words[at + 1] in (")", "ORDER", "LIMIT", *SET_OPERATORS)
                if inner in starts and goes_on and words[inner - 1] == "(":
                    starts.add(inner - 1)
        return starts

    def _sees_identifier(self) -> bool:
        """Whether the next token is a name, and begins no clause."""
        if self.token.kind != "word":
            return self.token.kind == "quoted_name"
        return self.word not in _RESERVED and self.peek().word != "BY"

    def _infix(self, left: Expression, rank: int) -> Expression:
        token = self.advance()
        name = _FUNCTION_OF.get(token.word, token.word.lower())
        if name == "is":
            return self._is(token, left)
        if name == "in":
            if self._sees_subquery():
                return syntax.InQuery(token, left, self._subquery())
            return Operator(token, name, (left, *self.several(self.expression)))
        operands = [left, self.expression(rank + 1)]
        if name == "between":
            self.expect("AND")
            operands.append(self.expression(rank + 1))
        # One node for a chain, so that a long one makes no deep tree.
        while rank in (_OR, _AND) and self.accept(token.word):
            operands.append(self.expression(rank + 1))
        return Operator(token, name, tuple(operands))

    def _is(self, token: Token, left: Expression) -> Expression:
        negated = self.accept("NOT")
        if self.accept("NULL"):
            test = Operator(token, "isnull", (left,))
        elif self.word in ("TRUE", "FALSE"):
            test = Operator(token, "is", (left, self._primary()))
        elif self.accept("DISTINCT FROM"):
            test, negated = Operator(token, "<=>", (left, self.expression(_IS + 1))), not negated
        else:
            raise self.expected("NULL, TRUE, FALSE or DISTINCT FROM")
        return Operator(token, "not", (test,)) if negated else test

    def _prefixed(self) -> Expression:
        if self.word in _PREFIXES:
            name, rank = _PREFIXES[self.word]
            return Operator(self.advance(), name, (self.expression(rank),))
        node = self._primary()
        while self.word in ("[", "."):
            token = self.advance()
            if token.word == ".":
                node = syntax.FieldAccess(token, node, self.name())
            else:
                node = Operator(token, "index", (node, self.expression()))
                self.expect("]")
        return node

    def _primary(self) -> Expression:
        token, following = self.token, self.peek()
        if token.kind == "number":
            return Constant(self.advance(), "number", token.text.upper())
        if token.kind == "string":
            return Constant(token, "string", self._adjacent_strings())
        match self.word:
            case "(" if self._sees_subquery():
                return syntax.ScalarQuery(token, self._subquery())
            case "(":
                values = self.several(self.expression)
                return values[0] if len(values) == 1 else syntax.Row(token, tuple(values))
            case "*":
                return syntax.Star(self.advance())
            case "NULL":
                return Constant(self.advance(), "null", token.word)
            case "TRUE" | "FALSE":
                return Constant(self.advance(), "boolean", token.word)
            case "DATE" | "TIMESTAMP" if following.kind == "string":
                return Constant(self.advance(2), token.word.lower(), following.value)
            case "INTERVAL" if following.kind in ("string", "number") or following.word == "(":
                self.advance()
                return self._with_unit(self.expression(_SIGN))
            case "CASE":
                return self._case()
            case "CURRENT_DATE" | "CURRENT_TIMESTAMP" if following.word != "(":
                return FunctionCall(self.advance(), token.text, ())
            case "EXISTS" if self._sees_subquery(1):
                return syntax.Exists(self.advance(), self._subquery())
            case "ANY" | "SOME" | "ALL" if self._sees_subquery(1):
                raise self.error(f"{self.word} is not supported; use IN, min or max")
            case word if word in _PATTERN_MATCHES and following.word == "(":
                return self._call()
        if not self._sees_identifier():
            raise self.expected("an expression")
        return self._call() if following.word == "(" else self._column()

    def _adjacent_strings(self) -> str:
        parts = []
        while self.token.kind == "string":
            parts.append(self.advance().value)
        return "".join(parts)

    def _column(self) -> Expression:
        token, parts = self.token, [self.name()]
        while self.accept("."):
            if len(parts) == 1 and self.accept("*"):
                return syntax.Star(token, parts[0].text)
            parts.append(self.name())
        return syntax.ColumnRef(token, tuple(parts))

    def _call(self) -> Expression:
        token = self.advance(2)
        node: Expression
        if token.word == "CAST":
            value = self.expression()
            self.expect("AS")
            node = syntax.Cast(token, value, self.type_text().text.lower())
        elif token.word == "EXTRACT":
            if (function := _EXTRACTED.get(self.name().text.lower())) is None:
                raise token.error(f"EXTRACT takes one of {', '.join(_EXTRACTED)}")
            self.expect("FROM")
            node = FunctionCall(token, function, (self.expression(),))
        else:
            node = self._arguments(token)
        self.expect(")")
        if self.sees("OVER") and self.peek().word not in ("", ",", ")", *_RESERVED):
            node = self._over(node)
        if self.sees("FILTER ("):
            raise self.error("FILTER is not supported; use CASE inside the aggregate")
        return node

    def _arguments(self, name: Token) -> FunctionCall:
        if self.sees(")"):
            return FunctionCall(name, name.value, ())
        distinct = not self.accept("ALL") and self.accept("DISTINCT")
        args = self.separated(self.expression)
        if name.word in ("SUBSTR", "SUBSTRING") and len(args) == 1 and self.accept("FROM"):
            args.append(self.expression())
            if self.accept("FOR"):
                args.append(self.expression())
        return FunctionCall(name, name.value, tuple(args), distinct)

    def _case(self) -> Expression:
        token = self.advance()
        subject = None if self.sees("WHEN") else self.expression()
        branches: list[tuple[Expression, Expression]] = []
        while not branches or self.sees("WHEN"):
            self.expect("WHEN")
            condition = self.expression()
            self.expect("THEN")
            branches.append((condition, self.expression()))
        default = self.expression() if self.accept("ELSE") else None
        self.expect("END")
        return syntax.Case(token, subject, tuple(branches), default)

    def _with_unit(self, amount: Expression) -> Expression:
        unit = self._unit()
        if self.accept("TO"):
            unit += f" TO {self._unit()}"
        return syntax.Interval(amount.token, amount, unit)

    def _unit(self) -> str:
        if (unit := _UNIT.fullmatch(self.word)) is None:
            raise self.expected("YEAR, MONTH, DAY, HOUR, MINUTE or SECOND")
        self.advance()
        return unit[1]
