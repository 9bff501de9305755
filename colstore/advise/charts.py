"""The geometry of the page's chart of size against scan time. The template draws it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from colstore.advise import terminal
from colstore.advise.candidates import Candidate
from colstore.advise.results import Comparison

WIDTH, HEIGHT = 920, 400
LEFT, RIGHT, TOP, BOTTOM = 68, 908, 12, 354
# Label text is 12 px; no font that the page names is wider than this on average.
_LETTER, _LINE = 6.6, 14
_LABEL_PLACES = [(12, 4), (-12, 4), (9, -10), (9, 18), (-9, -10), (-9, 18), (6, 32), (6, -24)]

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


def scatter(report: Comparison) -> Scatter:
    """Where everything goes, on logarithmic axes."""
    plotted = [each for each in (report.baseline, *report.candidates) if each.scans]
    to_x, x_ticks = _axis([each.bytes for each in plotted], LEFT, RIGHT, terminal.size)
    to_y, y_ticks = _axis([each.seconds for each in plotted], BOTTOM, TOP, terminal.duration)

    def place(candidate: Candidate) -> Mark:
        return Mark(to_x(candidate.bytes), to_y(candidate.seconds), candidate)

    marks = [place(each) for each in report.candidates]
    frontier = [place(each) for each in report.trade_offs]
    recommended = place(report.recommended)
    source = place(report.baseline) if report.baseline.scans else None
    named = [(source, "the source")] if source else []
    others = [mark for mark in (*frontier, *marks) if mark.candidate is not report.recommended]
    for mark in {id(mark.candidate): mark for mark in (recommended, *others)}.values():
        named.append((mark, _short_name(mark.candidate)))
    labels = _labels(named, [*marks, *filter(None, [source])], [source, recommended])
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


def _labels(
    named: Sequence[tuple[Mark, str]], marks: Sequence[Mark], strong: Sequence[Mark | None]
) -> list[Label]:
    """Label each mark that has room beside it; the earlier ones choose first."""
    taken: list[Box] = [(mark.x - 6, mark.y - 6, mark.x + 6, mark.y + 6) for mark in marks]
    labels = []
    for mark, text in named:
        is_strong = any(mark is each for each in strong)
        length = len(text) * _LETTER * (1.1 if is_strong else 1)
        for across, down in _LABEL_PLACES if is_strong else _LABEL_PLACES[:2]:
            x, y = mark.x + across - (length if across < 0 else 0), mark.y + down
            box = (x, y - _LINE + 3, x + length, y + 3)
            if _is_inside(box) and not any(_overlap(box, other) for other in taken):
                taken.append(box)
                labels.append(Label(round(x + length / 2, 1), y, text, is_strong))
                break
    return labels


def _is_inside(box: Box) -> bool:
    return box[0] >= LEFT and box[1] >= TOP and box[2] <= RIGHT and box[3] <= BOTTOM


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
