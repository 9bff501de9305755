"""sqlglot's grammar for the clauses of a query, made as strict as Hive's.

sqlglot forgives slips that change a query's meaning: it takes `JOIN b ON` for a cross join, and
`LIMIT 1 WHERE x` for a filter before the limit.
"""

import re
from collections.abc import Callable, Collection
from typing import Any, ClassVar, NoReturn, TypeVar

from sqlglot import exp
from sqlglot.dialects.hive import Hive
from sqlglot.errors import ParseError
from sqlglot.parser import SENTINEL_NONE
from sqlglot.parsers.hive import HiveParser
from sqlglot.tokenizer_core import Token, TokenType

from colstore.errors import QueryError

Node = TypeVar("Node", bound=exp.Expr)
Item = TypeVar("Item")

PLACE = "place"
"""The key in a node's `meta` for its script, and its offset there."""

_CONTEXT = 40
_CLAUSE_ORDER = (
    TokenType.SELECT,
    TokenType.JOIN,
    TokenType.WHERE,
    TokenType.GROUP_BY,
    TokenType.HAVING,
    TokenType.ORDER_BY,
    TokenType.LIMIT,
)


class _Dialect(Hive):
    class Tokenizer(Hive.Tokenizer):
        COMMANDS: ClassVar[set[TokenType]] = set()
        NESTED_COMMENTS = False


DIALECT = _Dialect()


def error_in(text: str, offset: int, message: str) -> QueryError:
    """A one-line error that gives the line and column of `offset`, and quotes from there."""
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    # A URL may hold a secret, so the quotation stops at its scheme.
    before = text[max(offset - 1000, 0) : offset]
    rest = " ".join(text[offset : offset + 4 * _CONTEXT].split())
    rest = "..." if re.search(r":/\S*\Z", before) else re.sub(r"//.+", "//...", rest)
    near = f"at {rest[:_CONTEXT] + '...' * (len(rest) > _CONTEXT)!r}" if rest else "at the end"
    return QueryError(f"line {line}, column {column}, {near}: {message}")


class ClauseGrammar(HiveParser):
    """Parses the tokens of one statement, which begins at `start` in `script`."""

    def __init__(self, script: str, start: int) -> None:
        super().__init__(dialect=DIALECT)
        self._script, self._start = script, start

    def parse_query(self, tokens: list[Token], text: str) -> list[exp.Expr | None]:
        trees = self.parse(tokens, text)
        self._check_clause_order(tokens)
        return trees

    def expression(self, instance: Node, token: Token | None = None, comments: Any = None) -> Node:
        node = super().expression(instance, token, comments)
        return self._at(token, node) if token else node

    def raise_error(self, message: str, token: Token = SENTINEL_NONE) -> NoReturn:
        if message.startswith(("Required keyword", "Invalid expression")):
            message = "this was not expected here" if self._curr else "the statement ends too soon"
        message = re.sub(r" but got .*", "", message, flags=re.DOTALL)
        token = token or self._curr
        offset = token.start if token else self._prev.end + 1 if self._prev else 0
        problem = error_in(self._script, self._start + offset, message[:1].lower() + message[1:])
        # sqlglot catches ParseError where it tries one reading after another.
        raise ParseError(message) from problem

    def _at(self, token: Token, node: Node) -> Node:
        node.meta[PLACE] = (self._script, self._start + token.start)
        return node

    def _expect(self, kind: TokenType, spelling: str) -> None:
        if not self._match(kind):
            self.raise_error(f"expected {spelling}")

    def _name(self) -> exp.Identifier:
        token = self._curr
        quoted = token.token_type == TokenType.IDENTIFIER
        if not quoted and (
            token.token_type == TokenType.STRING
            or not re.fullmatch(r"\w+", token.text)
            or not token
        ):
            self.raise_error("expected a name")
        self._advance()
        return self._at(token, exp.Identifier(this=token.text, quoted=quoted))

    def _check_clause_order(self, tokens: list[Token]) -> None:
        latest = [0]  # For each open parenthesis, the last clause inside it.
        for before, token, after in zip(
            tokens, tokens[1:], [*tokens[2:], SENTINEL_NONE], strict=False
        ):
            kind = token.token_type
            if before.token_type == TokenType.L_PAREN:
                latest.append(0)
            if kind == TokenType.R_PAREN:
                latest.pop()
            is_name = before.token_type in (TokenType.ALIAS, TokenType.DOT) or (
                kind == TokenType.LIMIT and after.token_type != TokenType.NUMBER
            )
            if kind in _CLAUSE_ORDER and (kind == TokenType.SELECT or not is_name):
                place = _CLAUSE_ORDER.index(kind)
                if 0 < place < latest[-1]:
                    later = _CLAUSE_ORDER[latest[-1]].name.replace("_", " ")
                    self.raise_error(f"this clause must come before {later}", token)
                latest[-1] = place

    def _parse_csv(
        self, parse_method: Callable[[], Item | None], sep: TokenType = TokenType.COMMA
    ) -> list[Item]:
        def item() -> Item | None:
            follows = self._prev.token_type == sep
            found = parse_method()
            if found is None and (follows or self._curr.token_type == sep):
                self.raise_error("an item of this list is missing")
            return found

        return super()._parse_csv(item, sep)

    def _parse_join(self, *args: Any, **options: Any) -> exp.Join | None:
        if self._match(TokenType.COMMA):
            return self.expression(exp.Join(this=self._parse_table(), kind="CROSS"))
        return super()._parse_join(*args, **options)

    def _parse_using_identifiers(self) -> list[exp.Expr]:
        self._expect(TokenType.L_PAREN, "( after USING")
        names: list[exp.Expr] = self._parse_csv(self._name)
        self._expect(TokenType.R_PAREN, "a comma or )")
        return names

    def _parse_table_parts(self, *args: Any, **options: Any) -> Any:
        table = super()._parse_table_parts(*args, **options)
        if table and self._curr.token_type == TokenType.STAR:
            self.raise_error("this was not expected here")
        return table

    def _parse_table_alias(
        self, alias_tokens: Collection[TokenType] | None = None
    ) -> exp.TableAlias | None:
        alias = super()._parse_table_alias(alias_tokens)
        if self._prev.token_type == TokenType.ALIAS:
            self.raise_error("expected a name")
        return alias

    def _parse_string_as_identifier(self) -> None:
        return None

    def _parse_ordered(self, parse_method: Any = None) -> exp.Ordered | None:
        if (key := (parse_method or self._parse_disjunction)()) is None:
            return None
        descending = not self._match(TokenType.ASC) and bool(self._match(TokenType.DESC))
        nulls_first = bool(self._match_text_seq("NULLS", "FIRST")) or not (
            self._match_text_seq("NULLS", "LAST") or descending
        )
        return self.expression(exp.Ordered(this=key, desc=descending, nulls_first=nulls_first))
