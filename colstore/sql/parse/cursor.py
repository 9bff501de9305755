"""A position in a statement's tokens, with the steps that a recursive-descent parser is made of."""

import re
from collections.abc import Callable
from typing import TypeVar

from colstore.errors import QueryError
from colstore.sql.parse.script import Statement
from colstore.sql.parse.syntax import Name
from colstore.sql.parse.tokenizer import Token, tokenize

T = TypeVar("T")

_AFTER_TYPE = (",", ")", "COMMENT", "FIRST", "AFTER", "CASCADE", "RESTRICT")


class Cursor:
    """Keywords are given in upper case, several to a string.

    Attributes:
        token: The next token.
        word: That token as a keyword or symbol; empty if it is neither.
    """

    def __init__(self, statement: Statement) -> None:
        self._tokens = tokenize(statement)
        self._at = 0
        self.token = self._tokens[0]
        self.word = self.token.word

    @property
    def at_end(self) -> bool:
        return self.token.kind == "end"

    def peek(self, ahead: int = 1) -> Token:
        return self._tokens[min(self._at + ahead, len(self._tokens) - 1)]

    def advance(self, count: int = 1) -> Token:
        """Pass the next tokens, and give the first of them."""
        passed, self.token = self.token, self.peek(count)
        self._at += count
        self.word = self.token.word
        return passed

    def here(self) -> Name:
        return Name(self.token, self.word)

    def error(self, message: str) -> QueryError:
        return self.token.error(message)

    def expected(self, what: str) -> QueryError:
        return self.error(f"expected {what}, found {self._shown()}")

    def sees(self, keywords: str) -> bool:
        if " " not in keywords:
            return self.word == keywords
        return all(self.peek(n).word == word for n, word in enumerate(keywords.split()))

    def sees_ahead(self, keyword: str) -> bool:
        return any(token.word == keyword for token in self._tokens[self._at :])

    def accept(self, keywords: str) -> bool:
        if found := self.sees(keywords):
            self.advance(keywords.count(" ") + 1)
        return found

    def expect(self, keywords: str) -> None:
        for keyword in keywords.split():
            if not self.accept(keyword):
                raise self.expected(keyword if keyword.isalpha() else repr(keyword))

    def refuse(self, *clauses: str) -> None:
        """Raise if one of these comes next."""
        for clause in clauses:
            if self.sees(clause):
                raise self.error(f"{clause} is not supported")

    def finish(self) -> None:
        if not self.at_end:
            what = f"{self.word} BY" if self.peek().word == "BY" else self._shown()
            raise self.error(f"{what} is not supported here; the statement should end")

    def _shown(self) -> str:
        """What is quoted is never shown, since it may hold a secret."""
        described = {"end": "the end", "string": "a string", "quoted_name": "a quoted name"}
        return described.get(self.token.kind) or repr(self.token.text[:40])

    def _take(self, what: str, is_there: object) -> Name:
        if not is_there:
            raise self.expected(what)
        token = self.advance()
        return Name(token, token.value)

    def name(self) -> Name:
        """Any word, even a keyword, or a name in backticks."""
        token = self.token
        return self._take("a name", token.kind in ("word", "quoted_name") or token.text.isalnum())

    def table_name(self) -> Name:
        """`table` or `database.table`."""
        name = self.name()
        return Name(name.token, f"{name.text}.{self.name().text}") if self.accept(".") else name

    def string(self) -> Name:
        return self._take("a quoted string", self.token.kind == "string")

    def integer(self) -> int:
        return int(self._take("a whole number", re.fullmatch("[0-9]{1,9}", self.token.text)).text)

    def constant(self) -> str:
        """A string, number or boolean, as text."""
        sign = "-" if self.accept("-") else ""
        is_constant = self.token.kind in ("string", "number") or self.word in ("TRUE", "FALSE")
        return sign + self._take("a constant", is_constant).text

    def separated(self, read: Callable[[], T]) -> list[T]:
        """One item or more, between commas."""
        items = [read()]
        while self.accept(","):
            items.append(read())
        return items

    def several(self, read: Callable[[], T]) -> list[T]:
        """A list in parentheses."""
        self.expect("(")
        items = self.separated(read)
        if not self.accept(")"):
            raise self.expected("a comma or ')'")
        return items

    def type_text(self) -> Name:
        """A type as it is written, for `types.hive` to parse."""
        first, texts, depth = self.token, [], 0
        while not self.at_end and (depth or self.word not in _AFTER_TYPE):
            depth += (self.word in ("(", "<")) - (self.word in (")", ">"))
            texts.append(self.advance().text)
        if not texts:
            raise self.expected("a type")
        return Name(first, " ".join(texts))
