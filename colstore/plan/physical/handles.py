"""Opaque handles: what the executor makes, and the planner only passes on to later stages.

`exec` lies above `plan`, so its classes derive from these, and it takes them back with a cast.
"""

from typing import Protocol

from colstore.arrow.buffers import Vector


class BlockHandle:
    """Some rows that a task wrote."""


class SplitHandle:
    """The part of a table that one map task reads."""


class HashTableHandle:
    """The hash table of a join's build side, which all tasks share."""


class RuntimeFilter(Protocol):
    """The build side's integer join keys, used to drop probe rows during their scan."""

    @property
    def low(self) -> int: ...

    @property
    def high(self) -> int: ...

    def select(self, keys: Vector) -> Vector:
        """The rows whose key may be among them."""
