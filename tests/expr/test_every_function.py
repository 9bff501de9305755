"""Every function on every type of argument gives a sound array, or one of colstore's errors."""

import contextlib
import itertools
import math
import random

import pyarrow as pa
import pytest

from colstore.errors import ColstoreError
from colstore.expr.evaluate import evaluate
from colstore.expr.function_table import FUNCTIONS
from colstore.expr.functions import call
from colstore.expr.tree import Column, Literal, literal
from colstore.expr.typing import cast
from colstore.expr.walk import to_sql

TEXTS = ["", "é%(", "2020-02-30 01:02:03", "-1.5"]
SAMPLES = [
    (pa.null(), [None] * 4),
    (pa.bool_(), [True, False, True, False]),
    (pa.int8(), [0, -1, 127, -128]),
    (pa.int32(), [0, 2, -3, -(2**31)]),
    (pa.int64(), [0, 3, 2**63 - 1, -(2**63)]),
    (pa.uint64(), [0, 1, 2, 2**64 - 1]),
    (pa.float16(), [0.0, 1.5, math.nan, -math.inf]),
    (pa.float64(), [-0.0, 1e308, math.nan, math.inf]),
    (pa.decimal128(38, 0), [0, 1, 10**38 - 1, -5]),
    (pa.decimal128(5, 2), [0, 1, 999, -5]),
    (pa.decimal256(50, 2), [0, 1, 10**47, -5]),
    (pa.string(), TEXTS),
    (pa.string_view(), TEXTS),
    (pa.dictionary(pa.int8(), pa.large_string()), TEXTS),
    (pa.binary(), [b"", b"\xff", b"a", b"1"]),
    (pa.date32(), [0, -719_162, 2**31 - 1, -(2**31)]),
    (pa.timestamp("ns"), [0, -1, 2**63 - 1, -(2**63)]),
    (pa.timestamp("s", "Asia/Tokyo"), [0, -1, 253_402_300_800, 2**62]),
    (pa.time32("ms"), [0, 1, 1000, 86_399_999]),
    (pa.duration("us"), [0, 1, -1, 2**63 - 1]),
    (pa.month_day_nano_interval(), [(0, 0, 0), (1, 0, 0), (-13, 0, 0), (2**31 - 1, 0, 0)]),
    (pa.list_(pa.string()), [[], [None], ["b", "a"], ["é"]]),
    (pa.list_(pa.decimal128(5, 2), 1), [[1], [None], [0], [-1]]),
    (pa.map_(pa.int32(), pa.float64()), [[], [(0, None)], [(2, 1.0), (2, 2.0)], []]),
    (pa.list_(pa.struct({"f": pa.uint8()})), [[], [None, (1,)], [(2,), (None,)], [(3,)]]),
    (pa.struct({"f": pa.uint8()}), [(1,), (None,), (2,), (3,)]),
]
BATCH = pa.record_batch(
    {str(kind): pa.array([values[0], None, *values], kind)[1:] for kind, values in SAMPLES}
)
COLUMNS = [Column(field.name, field.type) for field in BATCH.schema]


def check(build, *args):
    """Whether the expression could be built."""
    try:
        expr = build(*args)
    except ColstoreError:
        return False
    assert to_sql(expr)
    for batch in (BATCH, BATCH[:1], BATCH[:3], BATCH[:0]):
        with contextlib.suppress(ColstoreError):
            result = evaluate(expr, batch)
            result.validate(full=True)
            assert (result.type, len(result)) == (expr.type, len(batch)), to_sql(expr)
    return True


def argument(rng, column):
    if rng.random() < 0.6:
        return column
    scalar = rng.choice(BATCH[column.name])
    return (
        Literal(scalar)
        if pa.types.is_primitive(column.type) or "string" in column.name[:6]
        else column
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, function in FUNCTIONS.items() if function.bind])
def test_function(name):
    rng = random.Random(name)
    usual = [column for column in COLUMNS if column.name in ("bool", "int8", "int32", "string")]
    calls = [
        (),
        *itertools.product(COLUMNS, repeat=1),
        *itertools.product(COLUMNS, repeat=2),
        *itertools.product(COLUMNS, usual, usual),
    ]
    arguments = [[argument(rng, column) for column in columns] for columns in calls]
    arguments += [[column, literal("f")] for column in COLUMNS]
    arguments += [[literal("f"), column] for column in COLUMNS]
    assert sum(check(call, name, *args) for args in arguments)


def test_casts():
    assert sum(check(cast, a, b.type) for a, b in itertools.product(COLUMNS, repeat=2)) > 200
