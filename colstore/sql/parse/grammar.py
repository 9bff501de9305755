"""Hive's expression grammar, in place of sqlglot's.

sqlglot's own grammar is made for translating between dialects: it rewrites calls, formats and
types, forgives missing words, and ranks `^`, `&` and `|` otherwise than Hive. Here every call is
an `exp.Anonymous` as it was typed, and every node knows its place in the script.
"""

import re
import time
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from colstore import limits
from colstore.sql.parse.clause_grammar import ClauseGrammar

NOW = "now"
"""The key in a call's `meta` for when its statement was parsed."""

_NOT, _COMPARISON, _IS, _UNARY = 1, 2, 3, 10
_BINARY: dict[TokenType, tuple[int, type[exp.Expr]]] = {
    TokenType.EQ: (_COMPARISON, exp.EQ),
    TokenType.NEQ: (_COMPARISON, exp.NEQ),
    TokenType.NULLSAFE_EQ: (_COMPARISON, exp.NullSafeEQ),
    TokenType.LT: (_COMPARISON, exp.LT),
    TokenType.LTE: (_COMPARISON, exp.LTE),
    TokenType.GT: (_COMPARISON, exp.GT),
    TokenType.GTE: (_COMPARISON, exp.GTE),
    TokenType.LIKE: (_COMPARISON, exp.Like),
    TokenType.RLIKE: (_COMPARISON, exp.RegexpLike),
    TokenType.PIPE: (4, exp.BitwiseOr),
    TokenType.AMP: (5, exp.BitwiseAnd),
    TokenType.DPIPE: (6, exp.DPipe),
    TokenType.PLUS: (7, exp.Add),
    TokenType.DASH: (7, exp.Sub),
    TokenType.STAR: (8, exp.Mul),
    TokenType.SLASH: (8, exp.Div),
    TokenType.MOD: (8, exp.Mod),
    TokenType.DIV: (8, exp.IntDiv),
    TokenType.CARET: (9, exp.BitwiseXor),
}
_NEGATABLE = {TokenType.IN, TokenType.BETWEEN, TokenType.LIKE, TokenType.RLIKE}
_QUERY_STARTS = {TokenType.SELECT, TokenType.WITH}
_CLOCKS = {TokenType.CURRENT_DATE, TokenType.CURRENT_TIMESTAMP}
_UNITS = re.compile("(?i)(year|month|day|hour|minute|second)s?")


class Grammar(ClauseGrammar):
    """Parses the tokens of one statement, which begins at `start` in `script`."""

    FUNCTIONS: ClassVar[dict[str, Any]] = {}

    def __init__(self, script: str, start: int) -> None:
        super().__init__(script, start)
        self._nesting = 0
        self._now = time.time_ns()

    def parse_condition(self, tokens: list[Token], text: str) -> list[exp.Expr | None]:
        """Like `parse`, for a bare expression."""
        return self._parse(lambda _: self._required(), tokens, text)

    def _parse_assignment(self) -> exp.Expr | None:
        return self._parse_disjunction()

    def _parse_disjunction(self) -> exp.Expr | None:
        is_needed = self._prev.token_type in (TokenType.COMMA, TokenType.ON)
        if self._match(TokenType.STAR):
            return self._at(self._prev, exp.Star())
        first = self._operators(_NOT)
        if first is None:
            return self.raise_error("expected an expression") if is_needed else None
        alternatives, terms = [], [first]
        while self._match_set((TokenType.AND, TokenType.OR)):
            if self._prev.token_type == TokenType.OR:
                alternatives.append(_balanced(exp.And, terms))
                terms = []
            terms.append(self._operand(_NOT))
        return _balanced(exp.Or, [*alternatives, _balanced(exp.And, terms)])

    def _required(self) -> exp.Expr:
        return self._parse_disjunction() or self.raise_error("expected an expression")

    def _operand(self, rank: int) -> exp.Expr:
        return self._operators(rank) or self.raise_error("expected an expression")

    def _list(self) -> list[exp.Expr]:
        """Expressions between commas, and the parenthesis that closes them."""
        items = [self._required()]
        while self._match(TokenType.COMMA):
            items.append(self._required())
        self._expect(TokenType.R_PAREN, "a comma or )")
        return items

    def _operators(self, least: int) -> exp.Expr | None:
        """An operand and the operators after it that bind at least as tightly as `least`."""
        self._nesting += 1
        try:
            limits.check("the depth of an expression", self._nesting, limits.EXPRESSION_DEPTH)
            left = self._prefixed()
            while left is not None and (longer := self._infix(left, least)) is not None:
                left = longer
            return left
        finally:
            self._nesting -= 1

    def _infix(self, left: exp.Expr, least: int) -> exp.Expr | None:
        token = self._curr
        kind = token.token_type
        if kind in _BINARY:
            rank, node = _BINARY[kind]
            if rank < least:
                return None
            self._advance()
            return self._at(token, node(this=left, expression=self._operand(rank + 1)))
        if kind == TokenType.IS and least <= _IS:
            return self._is(left)
        if least > _COMPARISON:
            return None
        if kind == TokenType.NOT and self._next.token_type in _NEGATABLE:
            self._advance()
            return self._at(token, exp.Not(this=self._infix(left, least)))
        if self._match(TokenType.BETWEEN):
            low = self._operand(_IS)
            self._expect(TokenType.AND, "AND")
            return self._at(token, exp.Between(this=left, low=low, high=self._operand(_IS)))
        if self._match(TokenType.IN):
            if self._query_ahead():
                return self._at(token, self._in_query(left))
            self._expect(TokenType.L_PAREN, "( after IN")
            return self._at(token, exp.In(this=left, expressions=self._list()))
        return None

    def _in_query(self, left: exp.Expr) -> exp.Expr:
        inner = self._parse_paren()
        if isinstance(inner, exp.Subquery):
            return exp.In(this=left, query=inner)
        members = inner.expressions if isinstance(inner, exp.Tuple) else [inner]
        return exp.In(this=left, expressions=members)

    def _is(self, left: exp.Expr) -> exp.Expr:
        token = self._curr
        self._advance()
        negated = bool(self._match(TokenType.NOT))
        test: exp.Expr
        if self._match_pair(TokenType.DISTINCT, TokenType.FROM):
            test, negated = (
                exp.NullSafeEQ(this=left, expression=self._operand(_IS + 1)),
                not negated,
            )
        elif self._match_set((TokenType.TRUE, TokenType.FALSE)):
            truth = exp.Boolean(this=self._prev.token_type == TokenType.TRUE)
            test = exp.Is(this=left, expression=truth)
        else:
            self._expect(TokenType.NULL, "NULL, TRUE, FALSE or DISTINCT FROM")
            test = exp.Is(this=left, expression=exp.Null())
        self._at(token, test)
        return exp.Not(this=test) if negated else test

    def _prefixed(self) -> exp.Expr | None:
        token = self._curr
        match token.token_type:
            case TokenType.NOT | TokenType.DASH | TokenType.TILDE as kind:
                self._advance()
                if kind == TokenType.NOT:
                    return self._at(token, exp.Not(this=self._operand(_NOT)))
                sign = exp.Neg if kind == TokenType.DASH else exp.BitwiseNot
                return self._at(token, sign(this=self._operand(_UNARY)))
            case TokenType.PLUS:
                self._advance()
                positive = exp.Anonymous(this="positive", expressions=[self._operand(_UNARY)])
                return self._at(token, positive)
        node = self._literal() or self._primary()
        return None if node is None else self._suffixed(self._at(token, node))

    def _suffixed(self, node: exp.Expr) -> exp.Expr:
        while self._match_set((TokenType.L_BRACKET, TokenType.DOT)):
            token = self._prev
            if token.token_type == TokenType.DOT:
                node = exp.Dot(this=node, expression=self._name())
            else:
                node = exp.Bracket(this=node, expressions=[self._required()])
                self._expect(TokenType.R_BRACKET, "]")
            self._at(token, node)
        return node

    def _literal(self) -> exp.Expr | None:
        match self._curr.token_type:
            case TokenType.NUMBER:
                return self._number("")
            case TokenType.DOT if self._next.token_type == TokenType.NUMBER:
                self._advance()
                return self._number("0.")
            case TokenType.STRING:
                pieces = []
                while self._match(TokenType.STRING):
                    pieces.append(self._prev.text)
                return exp.Literal(this="".join(pieces), is_string=True)
            case TokenType.NULL | TokenType.TRUE | TokenType.FALSE as kind:
                self._advance()
                return (
                    exp.Null()
                    if kind == TokenType.NULL
                    else exp.Boolean(this=kind == TokenType.TRUE)
                )
        return None

    def _number(self, prefix: str) -> exp.Expr:
        token = self._curr
        text = prefix + token.text
        self._advance()
        # The tokenizer spells the suffix of 1L as a cast, 1::L.
        if self._curr.token_type == TokenType.DCOLON and self.sql[self._curr.start] != ":":
            text += self._next.text.upper()
            self._advance(2)
        elif self._curr.token_type == TokenType.VAR and self._curr.start == token.end + 1:
            self.raise_error("this is not a number", token)
        return exp.Literal(this=text, is_string=False)

    def _primary(self) -> exp.Expr | None:
        kind, following = self._curr.token_type, self._next.token_type
        if kind == TokenType.L_PAREN:
            if self._query_ahead():
                return self._parse_paren()
            self._advance()
            items = self._list()
            return exp.Paren(this=items[0]) if len(items) == 1 else exp.Tuple(expressions=items)
        if self._match(TokenType.CASE):
            return self._case()
        if kind in (TokenType.DATE, TokenType.TIMESTAMP) and following == TokenType.STRING:
            self._advance(2)
            node = exp.DateStrToDate if kind == TokenType.DATE else exp.TimeStrToTime
            return node(this=exp.Literal.string(self._prev.text))
        if kind == TokenType.INTERVAL and (interval := self._interval()):
            return interval
        is_name = kind in self.ID_VAR_TOKENS or kind == TokenType.IDENTIFIER
        if following == TokenType.L_PAREN and (is_name or kind in self.FUNC_TOKENS):
            return self._call()
        if self._match_set(_CLOCKS):
            return self._anonymous(self._prev, [])
        return self._column() if is_name else None

    def _query_ahead(self) -> bool:
        tokens, at = self._tokens, self._index
        while at < len(tokens) - 1 and tokens[at].token_type == TokenType.L_PAREN:
            at += 1
        return at > self._index and tokens[at].token_type in _QUERY_STARTS

    def _column(self) -> exp.Expr:
        token = self._curr
        self._advance()
        first = exp.Identifier(this=token.text, quoted=token.token_type == TokenType.IDENTIFIER)
        parts: list[exp.Expr] = [self._at(token, first)]
        while len(parts) < 4 and self._match(TokenType.DOT):
            parts.append(exp.Star() if self._match(TokenType.STAR) else self._name())
        return exp.Column(
            **dict(zip(("this", "table", "db", "catalog"), parts[::-1], strict=False))
        )

    def _anonymous(self, name: Token, args: list[exp.Expr]) -> exp.Expr:
        call = self._at(name, exp.Anonymous(this=name.text, expressions=args))
        call.meta[NOW] = self._now
        return call

    def _call(self) -> exp.Expr | None:
        name = self._curr
        word = name.text.upper()
        self._advance()
        if name.token_type in self.SUBQUERY_PREDICATES and self._query_ahead():
            return self.SUBQUERY_PREDICATES[name.token_type](this=self._parse_paren())
        self._advance()
        args: list[exp.Expr]
        if word == "CAST":
            return self._cast()
        if word == "EXTRACT":
            unit = exp.var(self._name().name.lower())
            self._expect(TokenType.FROM, "FROM")
            extract = exp.Extract(this=unit, expression=self._required())
            self._expect(TokenType.R_PAREN, ")")
            return extract
        if word in ("SUBSTRING", "SUBSTR"):
            args = self._substring()
        elif self._match(TokenType.R_PAREN):
            args = []
        elif self._match(TokenType.DISTINCT):
            args = [self._at(self._prev, exp.Distinct(expressions=self._list()))]
        else:
            self._match(TokenType.ALL)
            args = self._list()
        return self._parse_window(self._anonymous(name, args))

    def _substring(self) -> list[exp.Expr]:
        args = [self._required()]
        if self._match(TokenType.COMMA):
            return args + self._list()
        if self._match(TokenType.FROM):
            args.append(self._required())
            if self._match(TokenType.FOR):
                args.append(self._required())
        self._expect(TokenType.R_PAREN, ")")
        return args

    def _cast(self) -> exp.Expr:
        value = self._required()
        self._expect(TokenType.ALIAS, "AS")
        first, depth = self._curr, 0
        while self._curr and (depth or self._curr.token_type != TokenType.R_PAREN):
            depth += self._curr.token_type == TokenType.L_PAREN
            depth -= self._curr.token_type == TokenType.R_PAREN
            self._advance()
        spelling = self.sql[first.start : self._prev.end + 1].lower()
        self._expect(TokenType.R_PAREN, ")")
        target = exp.DataType(this=exp.DType.USERDEFINED, kind=spelling)
        return exp.Cast(this=value, to=self._at(first, target))

    def _case(self) -> exp.Expr:
        subject = None if self._curr.token_type == TokenType.WHEN else self._required()
        branches: list[exp.Expr] = []
        while not branches or self._curr.token_type == TokenType.WHEN:
            self._expect(TokenType.WHEN, "WHEN")
            condition = self._required()
            self._expect(TokenType.THEN, "THEN")
            branches.append(exp.If(this=condition, true=self._required()))
        default = self._required() if self._match(TokenType.ELSE) else None
        self._expect(TokenType.END, "END")
        return exp.Case(this=subject, ifs=branches, default=default)

    def _interval(self) -> exp.Expr | None:
        """None where INTERVAL is a column's name."""
        if self._next.token_type not in (TokenType.STRING, TokenType.NUMBER, TokenType.L_PAREN):
            return None
        self._advance()
        amount = self._operand(_UNARY)
        unit = self._unit()
        if self._match_text_seq("TO"):
            unit += " TO " + self._unit()
        return exp.Interval(this=amount, unit=exp.var(unit))

    def _unit(self) -> str:
        unit = _UNITS.fullmatch(self._curr.text)
        if unit is None:
            self.raise_error("expected YEAR, MONTH, DAY, HOUR, MINUTE or SECOND")
        self._advance()
        return unit[1].upper()


def _balanced(connective: type[exp.Expr], operands: list[exp.Expr]) -> exp.Expr:
    """A chain as a shallow tree, so that no walk over a long one runs out of stack."""
    if len(operands) == 1:
        return operands[0]
    half = (len(operands) + 1) // 2
    left, right = _balanced(connective, operands[:half]), _balanced(connective, operands[half:])
    return connective(this=left, expression=right)
