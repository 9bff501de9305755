"""The kernels that find lines and separators, against plain Python."""

import random
import re

import numpy as np
import pytest

from colstore.arrow import buffers
from colstore.kernels.text import split


def jumble(seed, pieces):
    rng = random.Random(seed)
    weights = [rng.random() ** 4 for _ in pieces]
    return b"".join(rng.choices(pieces, weights, k=rng.choice([1, 5, 60, 900])))


def lines_of(data):
    starts, stops = np.empty((2, len(data)), np.int32)
    count, end = split.find_lines(data, 0, starts, stops)
    assert end == len(data)
    return starts[:count], stops[:count]


def cut(data, starts, stops):
    return [data[a : b - 1] if b > a else None for a, b in zip(starts, stops, strict=True)]


@pytest.mark.parametrize("seed", range(40))
def test_lines(seed):
    data = jumble(seed, [b"\r", b"\n", b"\r\n", b"a", b"b" * 700, b"c" * 8191])
    assert cut(data, *lines_of(data)) == data.splitlines()


@pytest.mark.parametrize("seed", range(40))
def test_fields_and_items(seed):
    data = jumble(seed, [b",", b",", b"\n", b"\\", b"N", b"a", b"b" * 55])
    escape, width, takes_rest = seed % 2, seed % 5 + 1, seed % 3 == 0
    marks = buffers.empty(len(data) // 8 + 16)
    most = split.mark_separators(data, ord(","), ord("\\") if escape else -1, marks)
    starts, stops = lines_of(data)
    field = rb"(?:\\.|[^,])*" if escape else rb"[^,]*"
    lines = data.splitlines()
    parts = [re.findall(b",(%b)" % field, b"," + line) for line in lines]

    bounds, verdicts = np.empty((width + 1, len(lines)), np.int32), np.empty(len(lines), np.uint8)
    split.split_fields(data, starts, stops, b"N", True, marks, takes_rest, bounds, verdicts)
    for row, (line, wanted) in enumerate(zip(lines, parts, strict=True)):
        if takes_rest and len(wanted) > width:
            wanted = [*wanted[: width - 1], b",".join(wanted[width - 1 :])]
        assert verdicts[row] == (2 if line == b"N" else len(wanted) > width)
        padded = ([] if line == b"N" else wanted) + [None] * width
        assert cut(data, bounds[:-1, row], bounds[1:, row]) == padded[:width]

    offsets, items = np.empty(len(lines) + 1, np.int32), np.empty((2, most + len(lines)), np.int32)
    split.split_items(data, starts, stops, b"N", marks, offsets, items, verdicts)
    for row, (line, wanted) in enumerate(zip(lines, parts, strict=True)):
        found = cut(data, *items[:, offsets[row] : offsets[row + 1]])
        assert found == ([] if line in (b"", b"N") else wanted)
