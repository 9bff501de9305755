"""LIKE, and Java's regular expressions.

A regular expression runs in Arrow's RE2, in linear time, wherever that agrees with Java. The rest
(back references, look-around, flags, empty matches) run in Python's engine on each distinct value.
"""

import functools
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from re import _parser  # type: ignore[attr-defined]

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.errors import QueryError
from colstore.expr.compute import predicates
from colstore.expr.compute.values import each_distinct
from colstore.kernels.expr import match as expr_match

_LIKE_TOKEN = re.compile(r"\\[%_]|.", re.DOTALL)
_ESCAPE = r"\\Q.*?(?:\\E|\Z)|\\[pP](?:\{\w+\}|\w)|\\u[0-9a-fA-F]{4}|\\k<\w+>|\\."
_CLASS_TOKEN = re.compile(rf"{_ESCAPE}|&&|.", re.DOTALL)
_REGEX_TOKEN = re.compile(
    rf"{_ESCAPE}|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?<[a-zA-Z]\w*>|\(\?[a-zA-Z-]*|\{{\d+,?\d*\}}|.",
    re.DOTALL,
)
_REPLACEMENT_TOKEN = re.compile(r"\\.|\$[0-9]{1,2}|\$\{\w+\}|.", re.DOTALL)
_LINE_ENDS = "\n\r\x85\u2028\u2029"
_BLANKS = r" \t\n\x0b\f\r"
_ASCII_CLASSES = {
    "Lower": "a-z",
    "Upper": "A-Z",
    "Alpha": "a-zA-Z",
    "Digit": "0-9",
    "Alnum": "a-zA-Z0-9",
    "XDigit": "0-9a-fA-F",
    "Punct": r"!-/:-@\[-`{-~",
    "Graph": "!-~",
    "Print": " -~",
    "Blank": r" \t",
    "Space": _BLANKS,
    "Cntrl": r"\x00-\x1f\x7f",
    "ASCII": r"\x00-\x7f",
}


def like_segments(pattern: str) -> list[list[str | None]]:
    """The runs between a pattern's % signs, as characters, with None for each _."""
    segments: list[list[str | None]] = [[]]
    for token in _LIKE_TOKEN.findall(pattern):
        if token != "%":
            segments[-1].append(None if token == "_" else token[-1])
        elif segments[-1] or len(segments) == 1:
            segments.append([])
    return segments


def like(values: pa.Array, pattern: str) -> pa.Array:
    """LIKE: a comparison, a search for the segments between % signs, or with _ a regex."""
    segments = like_segments(pattern)
    if any(None in segment for segment in segments):
        runs = ["".join("." if c is None else _quote(c) for c in segment) for segment in segments]
        return pc.match_substring_regex(values, rf"(?s)\A{'.*'.join(runs)}\z")
    texts = pa.array(["".join(filter(None, segment)) for segment in segments], pa.string())
    if len(texts) == 1:
        return predicates.compare("=", values, texts[0])
    return predicates.match_texts(expr_match.like, values, texts)


@dataclass(frozen=True)
class Regex:
    """A Java pattern for each engine that can run it."""

    source: str
    groups: int
    names: Mapping[str, int]
    re2: str | None
    python: re.Pattern[str] | None
    may_match_nothing: bool
    sees_line_ends: bool
    sees_words: bool

    def engine_for(self, values: pa.Array, differs: bool = False) -> str | re.Pattern[str]:
        """RE2's pattern if it gives Java's answers on these values, and else Python's."""
        differs = differs or (
            self.sees_line_ends
            and pc.any(pc.match_substring_regex(values, f"[{_LINE_ENDS}]\\z")).as_py()
        )
        if self.sees_words and not differs:
            differs = pc.all(pc.string_is_ascii(values)).as_py() is False
        if self.re2 is not None and not differs:
            return self.re2
        if self.python is None:
            raise QueryError(f"Unicode classes are not supported in a pattern like {self.source!r}")
        return self.python


@functools.lru_cache(maxsize=256)
def compile_regex(pattern: str, dot_all: bool = False) -> Regex:
    """Translate a pattern of Java's. With `dot_all`, a dot matches all but a line feed."""
    tokens = _REGEX_TOKEN.findall(pattern)
    flags = "".join(token[2:] for token in tokens if re.fullmatch(r"\(\?[a-zA-Z-]+", token))
    parts = [_translate(token, dot_all or "s" in flags, lines="m" in flags) for token in tokens]
    portable = "".join(python for python, _ in parts)
    # Python lacks Unicode classes, but with a stand-in it can still check and measure the pattern.
    checked = "".join(re.sub(r"(?<!\\)\\[pP]\{?\w+\}?", "a", python) for python, _ in parts)
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = re.compile(checked, re.ASCII)
            shortest = _parser.parse(checked, re.ASCII).getwidth()[0]
    except (re.error, RecursionError, OverflowError) as error:
        raise QueryError(f"cannot use the regular expression {pattern!r}: {error}") from None
    numbers = iter(range(1, compiled.groups + 1))
    re2: str | None = "".join(f"(?P<g{next(numbers, 0)}>" if p == "(" else p for _, p in parts)
    try:
        pc.match_substring_regex(pa.array([""]), re2)
    except pa.ArrowInvalid:
        re2 = None
    python = compiled if checked == portable else None
    return Regex(
        pattern,
        compiled.groups,
        compiled.groupindex,
        None if flags and python else re2,
        python,
        may_match_nothing=shortest == 0,
        sees_line_ends="$" in tokens or "\\Z" in tokens,
        sees_words="\\b" in tokens or "\\B" in tokens,
    )


def rlike(values: pa.Array, pattern: str) -> pa.Array:
    if not pattern:
        return predicates.compare("<", values, pa.scalar(""))
    engine = compile_regex(pattern).engine_for(values)
    if isinstance(engine, str):
        return pc.match_substring_regex(values, engine)
    return each_distinct(values, lambda text: bool(engine.search(text)), pa.bool_())


def regexp_extract(values: pa.Array, pattern: str, group: int = 1) -> pa.Array:
    """A group of the first match; "" if nothing matches, and NULL if the group takes no part."""
    regex = compile_regex(pattern)
    _check_group(regex, group)
    engine = regex.engine_for(values)
    if isinstance(engine, str):
        found = pc.struct_field(pc.extract_regex(values, f"(?P<g0>{engine})"), group)
        # RE2 does not tell an empty group from an absent one.
        if regex.python is None or not pc.any(pc.equal(found, "")).as_py():
            return pc.if_else(pc.is_valid(values), found.fill_null(""), found)
        engine = regex.python
    search = engine.search
    return each_distinct(values, lambda s: m[group] if (m := search(s)) else "", pa.string())


def regexp_replace(values: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """Replace every match; $1 stands for the first group."""
    regex = compile_regex(pattern)
    parts = _replacement_parts(regex, replacement)
    # RE2's replacements can name only the first nine groups.
    needs_python = regex.may_match_nothing or any(isinstance(p, int) and p > 9 for p in parts)
    engine = regex.engine_for(values, needs_python)
    group = "\\{}" if isinstance(engine, str) else "\\g<{}>"
    template = "".join(
        group.format(part) if isinstance(part, int) else part.replace("\\", "\\\\")
        for part in parts
    )
    if isinstance(engine, str):
        return pc.replace_substring_regex(values, engine, template)
    return each_distinct(values, functools.partial(engine.sub, template), pa.string())


def split(values: pa.Array, pattern: str) -> pa.Array:
    """The text between the matches, with the empty ones kept."""
    if plain := re.fullmatch(r"[^\\.$^|()\[\]{}?*+]+|\\(\W)", pattern):
        return pc.split_pattern(values, plain[1] or pattern)
    regex = compile_regex(pattern)
    engine = regex.engine_for(values, regex.may_match_nothing)
    # Arrow starts afresh after each match, so that ^ and \b would match where they should not.
    if isinstance(engine, str) and (
        regex.python is None or not re.search(r"(?<!\[)\^|\\[AbB]", pattern)
    ):
        return pc.split_pattern_regex(values, engine)
    assert regex.python is not None
    return each_distinct(values, functools.partial(_split, regex.python), pa.list_(pa.string()))


def _split(pattern: re.Pattern[str], text: str) -> list[str]:
    cuts = [at for match in pattern.finditer(text) if match.end() for at in match.span()]
    return [text[start:stop] for start, stop in np.reshape([0, *cuts, len(text)], (-1, 2))]


def _replacement_parts(regex: Regex, replacement: str) -> list[str | int]:
    """Runs of text, and the numbers of the groups between them."""
    parts: list[str | int] = []
    for token in _REPLACEMENT_TOKEN.findall(replacement):
        if token[0] != "$" and token != "\\":
            parts.append(token[-1])
        elif token[2:-1] in regex.names:
            parts.append(regex.names[token[2:-1]])
        elif token[1:].isdigit():
            # A further digit belongs to the number only if there is such a group.
            end = 3 if 9 < int(token[1:]) <= regex.groups else 2
            _check_group(regex, int(token[1:end]))
            parts += [int(token[1:end]), token[end:]]
        else:
            raise QueryError(
                f"in the replacement {replacement!r}, put a backslash before {token[0]}"
            )
    return parts


def _check_group(regex: Regex, group: int) -> None:
    if not 0 <= group <= regex.groups:
        raise QueryError(f"the regular expression {regex.source!r} has no group {group}")


def _translate(token: str, dot_all: bool, lines: bool) -> tuple[str, str]:
    """One token of a pattern, for Python and for RE2. For RE2, "(" is any capturing group."""
    if token == "." and not dot_all:
        return (f"[^{_LINE_ENDS}]",) * 2
    if token == "\\Z" or (token == "$" and not lines):
        return rf"(?=(?:\r\n|[{_LINE_ENDS}])?\Z)", r"\z"
    if token == "\\z":
        return r"\Z", token
    if token in ("\\b", "\\B"):
        return f"(?u:{token})", token
    if token.startswith("(?<"):
        return f"(?P{token[2:]}", "("
    if token.startswith("\\k<"):
        return f"(?P={token[3:-1]})", token
    if token.startswith("[") and len(token) > 1:
        inner = _CLASS_TOKEN.findall(token[1:-1])
        if "[" in inner or "&&" in inner:
            raise QueryError(f"classes inside classes, as in {token!r}, are not supported")
        return (f"[{''.join(_members(part) or _atom(part) for part in inner)}]",) * 2
    if members := _members(token[:2].lower() + token[2:]):
        return (f"[{'^' * token[1].isupper()}{members}]",) * 2
    return (_atom(token),) * 2


def _members(token: str) -> str | None:
    """What a named class holds, where the engines would not agree on it."""
    if token == "\\s":
        return _BLANKS
    return _ASCII_CLASSES.get(token[3:-1]) if token.startswith("\\p{") else None


def _atom(token: str) -> str:
    if token.startswith("\\Q"):
        return "".join(map(_quote, token[2:].removesuffix("\\E")))
    if token.startswith("\\u") and len(token) == 6 and not 0xD8 <= int(token[2:4], 16) <= 0xDF:
        return _quote(chr(int(token[2:], 16)))
    return token


def _quote(character: str) -> str:
    return (
        f"\\x{ord(character):02x}" if character.isascii() and not character.isalnum() else character
    )
