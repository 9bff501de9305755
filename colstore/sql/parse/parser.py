"""HiveQL text to sqlglot trees: scripts are split into statements, and errors point into them.

`clause_grammar` reads the clauses of a query, and `grammar` the expressions in them.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token

from colstore.errors import QueryError, SchemaError
from colstore.sql.parse.clause_grammar import DIALECT, PLACE, error_in
from colstore.sql.parse.grammar import Grammar

_COMMENT = r"--[^\n\r]*|/\*.*?\*/"
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*+`"""
_LEADING = re.compile(rf"(?:[\s;\ufeff]|{_COMMENT})*+", re.DOTALL)
# An unclosed quote or comment runs to the end, where the tokenizer reports it.
_BODY = re.compile(rf"""(?:{_COMMENT}|{_QUOTED}|(?:['"`]|/\*).*|[^;])*+""", re.DOTALL)
_CLOSED = re.compile(rf"""(?:{_COMMENT}|{_QUOTED}|(?!/\*)[^'"`])*+""", re.DOTALL)


@dataclass(frozen=True)
class Statement:
    """One statement of a script, without the comments before it or the semicolon after it."""

    text: str
    script: str
    start: int
    """Where `text` begins in `script`."""

    @cached_property
    def tokens(self) -> list[Token]:
        """The tokens, with offsets into `text`."""
        return _tokenize(self.text, self.script, self.start)

    def parse(self, first: int = 0, stop: int | None = None) -> exp.Expr:
        """The query or expression that `tokens[first:stop]` spell."""
        tokens = self.tokens[first:stop]
        if not tokens:
            raise error_in(self.script, self.start + len(self.text), "the statement ends too soon")
        return _parse(tokens, self.text, self.script, self.start)

    def error(self, message: str, token: Token | None = None) -> QueryError:
        """An error that points at `token`, or else at the start of the statement."""
        return error_in(self.script, self.start + (token.start if token else 0), message)


def split_statements(script: str) -> list[Statement]:
    """The statements between the semicolons. Nothing is parsed yet."""
    statements = []
    end = 0
    while (start := _end_of(_LEADING, script, end)) < len(script):
        end = _end_of(_BODY, script, start)
        statements.append(Statement(script[start:end].rstrip(), script, start))
    return statements


def parse(text: str) -> list[exp.Expr]:
    """One tree for each statement."""
    return [statement.parse() for statement in split_statements(text)]


def parse_expression(text: str) -> exp.Expr:
    """The tree of one expression, which must be all of `text`."""
    return _parse(_tokenize(text, text, 0), text, text, 0, only_expression=True)


def error_at(node: exp.Expr, message: str) -> QueryError:
    """An error that points at `node`, or at the nearest node whose place is known."""
    around: exp.Expr | None = node
    while around is not None:
        for inner in around.walk():
            if place := inner.meta.get(PLACE):
                return error_in(place[0], place[1], message)
        around = around.parent
    return QueryError(message)


@contextmanager
def pointing_at(node: exp.Expr) -> Iterator[None]:
    """Make an error about types or values, which knows no place in the query, point at the node."""
    try:
        yield
    except (QueryError, SchemaError) as error:
        kind = type(error) if isinstance(error, QueryError) else QueryError
        raise kind(str(error_at(node, str(error)))) from None


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _tokenize(text: str, script: str, start: int) -> list[Token]:
    try:
        return DIALECT.tokenize(text)
    except TokenError:
        at = _end_of(_CLOSED, text, 0)
        if at < len(text):
            raise error_in(script, start + at, "this quote or comment is never closed") from None
        raise error_in(script, start, "this is not HiveQL") from None


def _parse(
    tokens: list[Token], text: str, script: str, start: int, only_expression: bool = False
) -> exp.Expr:
    grammar = Grammar(script, start)
    try:
        trees = (
            grammar.parse_condition(tokens, text)
            if only_expression
            else grammar.parse_query(tokens, text)
        )
    except ParseError as error:
        if isinstance(error.__cause__, QueryError):
            raise error.__cause__ from None
        nested = isinstance(error.__cause__, RecursionError)
        message = "the query is nested too deeply" if nested else "this is not HiveQL"
        raise error_in(script, start + tokens[0].start, message) from None
    if len(trees) != 1 or trees[0] is None:
        at = tokens[0].start if tokens else len(text)
        raise error_in(script, start + at, "expected one query or expression")
    return trees[0]
