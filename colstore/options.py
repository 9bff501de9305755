"""Parsers for the values of properties, settings and options: booleans, numbers and sizes.

A parser raises ValueError with what it expects, such as "true or false". `option` names the key.
"""

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from colstore.errors import UnsupportedError

Value = TypeVar("Value")
Default = TypeVar("Default")

_INT64_MAX = 2**63 - 1
_NUMBER = r"([0-9]{1,19}\.?[0-9]*|\.[0-9]+)"


def option(
    properties: Mapping[str, str], key: str, parse: Callable[[str], Value], default: Default
) -> Value | Default:
    """The parsed value of a property, or `default` where it is not set."""
    return parsed(key, properties[key], parse) if key in properties else default


def parsed(name: str, given: object, parse: Callable[[str], Value]) -> Value:
    try:
        return parse(str(given).strip())
    except ValueError as expected:
        raise UnsupportedError(f"{name} must be {expected}, not {given!r}") from None


def choice(*choices: str) -> Callable[[str], str]:
    """One of some words, in any letter case."""

    def parse(text: str) -> str:
        for word in choices:
            if text.lower() == word.lower():
                return word
        raise ValueError(" or ".join(filter(None, (", ".join(choices[:-1]), choices[-1]))))

    return parse


def boolean(text: str) -> bool:
    return choice("true", "false")(text) == "true"


def integer(least: int, most: int = _INT64_MAX) -> Callable[[str], int]:
    def parse(text: str) -> int:
        digits = re.sub(r"(?<=[0-9])_(?=[0-9])", "", text)
        if not re.fullmatch(r"[+-]?[0-9]{1,19}", digits) or not least <= int(digits) <= most:
            raise ValueError(f"a whole number from {least:,} to {most:,}")
        return int(digits)

    return parse


def fraction(least: float = 0, most: float = 1) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not re.fullmatch(rf"{_NUMBER}([eE]-?[0-9]+)?", text) or not least <= float(text) <= most:
            raise ValueError(f"a number from {least} to {most}")
        return float(text)

    return parse


def size(least: int = 0, most: int = _INT64_MAX, kilo: int = 1024) -> Callable[[str], int]:
    """Bytes, with or without a unit. "KiB" is always 1,024, and "KB" is `kilo`.

    Hive's settings and table properties count in powers of 1,024, as Hive does.
    """

    def parse(text: str) -> int:
        match = re.fullmatch(rf"{_NUMBER} *(?:([kmgt])(i?))?b?", text.lower().replace("_", ""))
        if not match:
            raise ValueError("a number of bytes, such as 25000000 or 64MB")
        number, prefix, is_binary = match.groups()
        unit = (1024 if is_binary else kilo) ** " kmgt".index(prefix or " ")
        amount = int(number) * unit if number.isdigit() else int(float(number) * unit)
        if not least <= amount <= most:
            raise ValueError(f"from {least:,} to {most:,} bytes")
        return amount

    return parse
