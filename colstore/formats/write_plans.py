"""The latest write plans, since a table's many files have one schema and the same options."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

Plan = TypeVar("Plan")


@dataclass(frozen=True)
class _Request:
    key: Hashable
    make: Callable[[], Any] = field(compare=False)


@functools.lru_cache(8)
def _made(request: _Request) -> Any:
    return request.make()


def cached_plan(key: Hashable, kind: Callable[..., Plan], *arguments: object) -> Plan:
    """`kind(*arguments)`. The key stands for all that it takes from them."""
    return cast(Plan, _made(_Request((kind, key), functools.partial(kind, *arguments))))
