"""The geometry of the page's chart of size against scan time. The template draws it."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from colstore.advise.layouts.candidates import Candidate
from colstore.render import terminal

WIDTH, HEIGHT = 920, 400
LEFT, RIGHT, TOP, BOTTOM = 68, 908, 12, 354
# Label text is 12 px; no font that the page names is wider than this on average.
_LETTER, _LINE = 6.6, 14
# Where a label may go, from its mark.
_PLACES = [(8, 4), (-8, 4)]
_STRONG_PLACES = [(14, 4), (-14, 4), *((0, down) for down in (-15, 24, -22, -30, 34, -42))]

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    candidate: Candidate


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    anchor: str
    strong: bool


@dataclass(frozen=True)
class Scatter:
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[Mark]
    frontier: list[Mark]
    recommended: Mark
    source: Mark | None
    labels: list[Label]


def scatter(
    baseline: Candidate,
    candidates: Sequence[Candidate],
    trade_offs: Sequence[Candidate],
    best: Candidate,
) -> Scatter:
    """Where everything goes, on logarithmic axes."""
    plotted = [each for each in (baseline, *candidates) if each.scans]
    to_x, x_ticks = _axis([each.bytes for each in plotted], LEFT, RIGHT, terminal.size)
    to_y, y_ticks = _axis([each.seconds for each in plotted], BOTTOM, TOP, terminal.duration)

    def place(candidate: Candidate) -> Mark:
        return Mark(to_x(candidate.bytes), to_y(candidate.seconds), candidate)

    marks = [place(each) for each in candidates]
    frontier = [place(each) for each in trade_offs]
    recommended = place(best)
    source = place(baseline) if baseline.scans else None
    # The colour tells the format, so only the marks that matter most spell it out.
    named = [(recommended, _short_name(best), True)]
    named += [(source, "the source", True)] if source else []
    for mark in sorted(marks, key=lambda mark: mark.candidate not in trade_offs):
        if mark.candidate is not best:
            named.append((mark, mark.candidate.compression, False))
    taken = [(m.x - 6, m.y - 6, m.x + 6, m.y + 6) for m in (*marks, source) if m is not None]
    labels = _labels(named, taken + _along(frontier))
    return Scatter(x_ticks, y_ticks, marks, frontier, recommended, source, labels)


def _short_name(candidate: Candidate) -> str:
    layout = candidate.layout
    extras = {"sorted": layout.sort_by, "blooms": layout.bloom_filters}
    return ", ".join([layout.name, *(word for word, used in extras.items() if used)])


def _axis(
    values: Sequence[float], start: float, stop: float, spell: Callable[[float], str]
) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    def log(value: float) -> float:
        return math.log10(max(value, 1e-6))

    low, high = log(min(values)), log(max(values))
    margin = max(0.07 * (high - low), 0.25 - (high - low) / 2)
    low, high = low - margin, high + margin

    def position(value: float) -> float:
        return round(start + (stop - start) * (log(value) - low) / (high - low), 1)

    steps = (1,) if high - low > 3.5 else (1, 2, 5) if high - low > 1.4 else (1, 2, 3, 5, 7)
    powers = range(math.floor(low), math.ceil(high))
    rounds = [step * 10.0**power for power in powers for step in steps]
    return position, [
        (position(value), spell(value).replace(".00 ", " ").replace(".0 ", " "))
        for value in rounds
        if low <= math.log10(value) <= high
    ]


def _along(line: Sequence[Mark]) -> list[Box]:
    """Small boxes along a line, so that no label is put across it."""
    points = [
        (a.x + (b.x - a.x) * step / 20, a.y + (b.y - a.y) * step / 20)
        for a, b in itertools.pairwise(line)
        for step in range(20)
    ]
    return [(x - 1, y - 1, x + 1, y + 1) for x, y in points]


def _labels(named: Sequence[tuple[Mark, str, bool]], taken: list[Box]) -> list[Label]:
    """Label each mark that has room beside it; the earlier ones choose first."""
    labels = []
    for mark, text, is_strong in named:
        length = len(text) * _LETTER * (1.1 if is_strong else 1)
        for across, down in _STRONG_PLACES if is_strong else _PLACES:
            x, y = mark.x + across, mark.y + down
            left = x - length if across < 0 else x - length / 2 if across == 0 else x
            if across == 0 and left < LEFT + 4:
                x, left = LEFT + 4 + length / 2, LEFT + 4
            box = (left, y - _LINE + 3, left + length, y + 3)
            if _is_inside(box) and not any(_overlap(box, other) for other in taken):
                taken.append(box)
                anchor = "end" if across < 0 else "middle" if across == 0 else "start"
                labels.append(Label(round(x, 1), round(y, 1), text, anchor, is_strong))
                break
    return labels


def _is_inside(box: Box) -> bool:
    return box[0] >= LEFT and box[1] >= TOP and box[2] <= RIGHT and box[3] <= BOTTOM


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
