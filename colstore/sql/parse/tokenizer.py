"""The tokenizer: one regular expression, with a group for each kind of token."""

import re
from dataclasses import dataclass

from colstore.errors import QueryError
from colstore.sql.parse.script import COMMENT, QUOTED_NAME, STRING, UNCLOSED, Statement

_LETTER = r"(?:\w|[^\s\x00-\x7f])"
# After a name or a bracket, `.1` is a field. `1a` is a name, as in Hive.
_DIGITS = r"(?:[0-9]+\.?[0-9]*|(?<![\w`)\]])\.[0-9]+)"
_TOKEN = re.compile(
    rf"""\s*+(?:
      (?P<comment>{COMMENT})
    | (?P<number>{_DIGITS}(?:E[-+]?[0-9]+)?(?:BD|[YSLDF])?(?!{_LETTER}))
    | (?P<word>{_LETTER}++)
    | (?P<string>{STRING})
    | (?P<quoted_name>{QUOTED_NAME})
    | (?P<unclosed>{UNCLOSED})
    | (?P<symbol><=>|<>|[<>!=]=|\|\||.)
    | \Z
    )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_SYNONYMS = {"==": "=", "<>": "!=", "!": "NOT"}

_ESCAPE = re.compile(r"((?:\\u[0-9a-fA-F]{4})+)|\\([01][0-7]{2})|\\(.)", re.DOTALL)
# Any other character after a backslash stands for itself. LIKE needs `\%` and `\_` whole.
_ESCAPED = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a"}
_ESCAPED |= {"%": r"\%", "_": r"\_"}


@dataclass(slots=True)
class Token:
    kind: str
    """number, word, string, quoted_name, symbol or end."""
    text: str
    """As it was typed, with any quotes."""
    word: str
    """What keywords and symbols are matched with: upper case, and empty for the other kinds."""
    statement: Statement
    offset: int

    @property
    def value(self) -> str:
        """The text without its quotes and escapes."""
        if self.kind == "string":
            return _ESCAPE.sub(_unescape, self.text[1:-1])
        return self.text[1:-1].replace("``", "`") if self.kind == "quoted_name" else self.text

    def error(self, message: str) -> QueryError:
        return self.statement.error(message, self.offset)


def tokenize(statement: Statement) -> list[Token]:
    """The statement's tokens, and then one of the kind `end`."""
    end = len(statement.text)
    return [*_tokens_between(statement, 0, end), Token("end", "", "", statement, end)]


def _tokens_between(statement: Statement, start: int, end: int) -> list[Token]:
    tokens: list[Token] = []
    for found in _TOKEN.finditer(statement.text, start, end):
        if (kind := found.lastgroup) is None:
            break
        text, offset = found[kind], found.start(kind)
        if kind == "unclosed":
            raise statement.error("this quote or comment is never closed", offset)
        if kind != "comment":
            word = _SYNONYMS.get(text, text.upper()) if kind in ("word", "symbol") else ""
            tokens.append(Token(kind, text, word, statement, offset))
        elif text.startswith("/*+") and tokens and tokens[-1].word == "SELECT":
            close = found.end() - len("*/")
            tokens.append(Token("symbol", "/*+", "/*+", statement, offset))
            tokens += _tokens_between(statement, offset + len("/*+"), close)
            tokens.append(Token("symbol", "*/", "*/", statement, close))
    return tokens


def _unescape(escape: re.Match[str]) -> str:
    utf16, octal, character = escape.groups()
    if utf16:
        return bytes.fromhex(utf16.replace("\\u", "")).decode("utf-16-be", "surrogatepass")
    return chr(int(octal, 8)) if octal else _ESCAPED.get(character, character)
