"""A squarified treemap (Bruls, Huizing and van Wijk) of databases and their tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

WIDTH, HEIGHT = 920, 380
SAVING_STEPS = (0.05, 0.2, 0.4, 0.6)
"""The shares of a table's size at which its colour deepens."""
_DATABASE_GAP = 2


class Sized(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def bytes(self) -> int: ...

    @property
    def saving(self) -> int: ...


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Tile(NamedTuple):
    box: Box
    table: Sized
    shade: int
    """How many of `SAVING_STEPS` its saving reaches."""


def tiles(tables: Sequence[Sized]) -> Iterator[Tile]:
    """Each table's area is its share of the bytes. A database's tables lie together."""
    databases: dict[str, list[Sized]] = defaultdict(list)
    for table in sorted(tables, key=lambda table: -table.bytes):
        if table.bytes:
            databases[table.name.partition(".")[0]].append(table)
    groups = sorted(databases.values(), key=lambda group: -_total(group))
    boxes = squarify(list(map(_total, groups)), Box(0, 0, WIDTH, HEIGHT))
    for group, (x, y, width, height) in zip(groups, boxes, strict=True):
        gap = min(_DATABASE_GAP, width / 4, height / 4)
        inside = Box(x + gap, y + gap, width - 2 * gap, height - 2 * gap)
        for table, box in zip(group, squarify([t.bytes for t in group], inside), strict=True):
            yield Tile(box, table, sum(table.saving >= s * table.bytes for s in SAVING_STEPS))


def _total(tables: Sequence[Sized]) -> int:
    return sum(table.bytes for table in tables)


def squarify(sizes: Sequence[int], space: Box) -> Iterator[Box]:
    """Sizes, largest first, fill rows along the shorter side for as long as that squares them."""
    x, y, width, height = space
    start, left = 0, sum(sizes)
    while start < len(sizes):
        side, length = min(width, height), max(width, height)
        stop, filled, worst = start, 0, float("inf")
        while stop < len(sizes):
            total = filled + sizes[stop]
            depth = length * total / left
            ratio = max(side * sizes[start] / total / depth, depth * total / (side * sizes[stop]))
            if ratio > worst:
                break
            stop, filled, worst = stop + 1, total, ratio
        depth, along = length * filled / left, 0.0
        for size in sizes[start:stop]:
            span = side * size / filled
            yield (
                Box(x, y + along, depth, span)
                if width >= height
                else Box(x + along, y, span, depth)
            )
            along += span
        rest = length * (left - filled) / left
        if width >= height:
            x, width = x + depth, rest
        else:
            y, height = y + depth, rest
        start, left = stop, left - filled
