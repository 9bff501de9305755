"""Reading a statement word by word. sqlglot parses queries; the words around them are ours."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from colstore.errors import QueryError
from colstore.sql.parse.parser import Statement

T = TypeVar("T")


@dataclass(frozen=True)
class Name:
    """A name or path in a statement, with its place there for errors."""

    text: str
    statement: Statement
    token: Token | None

    def error(self, message: str) -> QueryError:
        return self.statement.error(message, self.token)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Make a QueryError raised inside point here."""
        try:
            yield
        except QueryError as error:
            raise self.error(str(error)) from None


class Cursor:
    """A position in a statement. Keywords are given in upper case, several to a string."""

    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self._at = 0
        # sqlglot makes one token of "PARTITIONED BY" and the like.
        self._words = [
            (word, number)
            for number, token in enumerate(statement.tokens)
            for word in ([""] if _is_quoted(token) else token.text.split())
        ]

    @property
    def at_end(self) -> bool:
        return self._at == len(self._words)

    @property
    def _token(self) -> Token | None:
        return None if self.at_end else self._statement.tokens[self._words[self._at][1]]

    @property
    def word(self) -> str:
        """The next word in upper case; empty if it is quoted or there is none."""
        return "" if self.at_end else self._words[self._at][0].upper()

    def here(self) -> Name:
        return Name(self.word, self._statement, self._token)

    def error(self, message: str) -> QueryError:
        return self.here().error(message)

    def sees(self, keywords: str) -> bool:
        wanted = keywords.split()
        return [w.upper() for w, _ in self._words[self._at : self._at + len(wanted)]] == wanted

    def accept(self, keywords: str) -> bool:
        if found := self.sees(keywords):
            self._at += len(keywords.split())
        return found

    def expect(self, keywords: str) -> None:
        for keyword in keywords.split():
            if not self.accept(keyword):
                raise self._expected(keyword if keyword.isalpha() else repr(keyword))

    def refuse(self, *clauses: str) -> None:
        """Raise if one of these comes next."""
        for clause in clauses:
            if self.sees(clause):
                raise self.error(f"{clause} is not supported")

    def finish(self) -> None:
        if not self.at_end:
            raise self.error(f"{self._shown()} is not supported here; the statement should end")

    def _shown(self) -> str:
        return "the end" if self._token is None else repr(self._token.text[:40])

    def _expected(self, what: str) -> QueryError:
        return self.error(f"expected {what}, found {self._shown()}")

    def _take(self, what: str, quoted: TokenType | None, pattern: str | None) -> Name:
        token = self._token
        if token is not None and token.token_type == quoted:
            text = token.text
        elif pattern and re.fullmatch(pattern, self.word):
            text = self._words[self._at][0]
        else:
            raise self._expected(what)
        self._at += 1
        return Name(text, self._statement, token)

    def name(self) -> Name:
        return self._take("a name", TokenType.IDENTIFIER, r"\w+")

    def table_name(self) -> Name:
        name = self.name()
        if not self.accept("."):
            return name
        if name.text.lower() != "default":
            raise name.error("databases are not supported: a warehouse holds only `default`")
        return self.name()

    def string(self) -> Name:
        return self._take("a quoted string", TokenType.STRING, None)

    def integer(self) -> int:
        return int(self._take("a whole number", None, r"[0-9]{1,9}").text)

    def constant(self) -> str:
        """A string, number or boolean, as text."""
        sign = "-" if self.accept("-") else ""
        return sign + self._take("a constant", TokenType.STRING, r"[0-9.][\w.+-]*|TRUE|FALSE").text

    def several(self, read: Callable[[], T]) -> list[T]:
        """A list in parentheses."""
        self.expect("(")
        items = [read()]
        while self.accept(","):
            items.append(read())
        self.expect(")")
        return items

    def _skip_item(self, opening: str, closing: str, stops: tuple[str, ...]) -> tuple[int, int]:
        """Pass one item of a list, and give the numbers of its first token and the one after."""
        start, depth = self._at, 0
        while not self.at_end and (depth or self.word not in stops):
            depth += sum((letter in opening) - (letter in closing) for letter in self.word)
            self._at += 1
        if self._at == start:
            raise self._expected("more")
        return self._words[start][1], self._words[self._at - 1][1] + 1

    def type_text(self) -> Name:
        """A column's type, as it is written."""
        tokens = self._statement.tokens[slice(*self._skip_item("(<", ")>", (",", ")", "COMMENT")))]
        text = " ".join(self._statement.text[token.start : token.end + 1] for token in tokens)
        return Name(text, self._statement, tokens[0])

    def expression(self) -> exp.Expr:
        """One item of a list in parentheses."""
        return self._statement.parse(*self._skip_item("([", ")]", (",", ")")))

    def query(self, common_tables: range = range(0)) -> exp.Expr:
        """The rest of the statement, after the tokens of a WITH that came earlier."""
        if self.at_end:
            raise self._expected("a query")
        first, self._at = self._words[self._at][1], len(self._words)
        if not common_tables:
            return self._statement.parse(first)
        # Blanking out what stands between the two keeps every place in the script.
        text, tokens = self._statement.text, self._statement.tokens
        start, stop = tokens[common_tables.stop].start, tokens[first].start
        joined = replace(self._statement, text=text[:start].ljust(stop) + text[stop:])
        return joined.parse(common_tables.start)

    def skip_to(self, keyword: str) -> range | None:
        """Move to the keyword if it stands outside all parentheses, and give the tokens passed."""
        depth = 0
        for at in range(self._at, len(self._words)):
            word, number = self._words[at]
            depth += (word == "(") - (word == ")")
            if depth == 0 and word.upper() == keyword:
                passed, self._at = range(self._words[self._at][1], number), at
                return passed
        return None


def _is_quoted(token: Token) -> bool:
    return token.token_type in (TokenType.STRING, TokenType.IDENTIFIER) or not token.text.strip()
