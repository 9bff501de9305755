"""Columns of every ordinary type, in the sizes and orders that steer the writer's choices."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from hypothesis import strategies as st

# Either side of: a packed group, a run, a page's rows, the first trial, and a dictionary's entries.
SMALL_SIZES = [1, 7, 9, 65, 130, 1000, 4100]
LARGE_SIZES = [19_999, 20_001, 33_000, 70_000, 140_000]
ORDERS = ["random", "sorted", "runs", "drifting"]


def _integers(kind):
    """Small for few keys, and over the type's whole range for many."""

    def make(keys):
        spread = keys * 0x9E3779B97F4A7C15 if keys.max(initial=0) % 2 else keys
        return pa.array(spread.astype(kind.to_pandas_dtype()))

    return make


def _floats(dtype):
    def make(keys):
        values = (keys.astype(dtype) - 3) / 7
        return pa.array(np.where(keys == 11, -np.inf, values).astype(dtype))

    return make


def _counted(kind, step=1, modulus=2**62):
    storage = pa.int32() if kind.bit_width == 32 else pa.int64()
    return lambda keys: pa.array((keys * step % modulus).astype(np.int64), storage).cast(kind)


def _decimals(precision):
    def make(keys):
        whole = pa.array(keys.astype(np.int64) - 40).cast(pa.decimal128(19, 0))
        return whole.cast(pa.decimal128(precision, precision - 7))

    return make


def _words(keys, prefix="é"):
    return pc.binary_join_element_wise(prefix, pa.array(keys).cast(pa.string()), "")


def _urls(keys):
    return _words(keys, "https://example.org/some/long/path/to/products/")


def _lists(make):
    def made(keys):
        lengths = (keys % 4).astype(np.int32)
        return pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), make(keys.repeat(lengths)))

    return made


def _maps(keys):
    return pa.MapArray.from_arrays(
        np.arange(len(keys) + 1), _words(keys % 9), MAKERS["int32"](keys)
    )


INTEGERS = [getattr(pa, f"{sign}int{bits}")() for sign in ("", "u") for bits in (8, 16, 32, 64)]
MAKERS = {
    **{str(kind): _integers(kind) for kind in INTEGERS},
    "bool": lambda keys: pa.array(keys % 2 == 0),
    "float": _floats(np.float32),
    "double": _floats(np.float64),
    "decimal 9": _decimals(9),
    "decimal 18": _decimals(18),
    "decimal 30": _decimals(30),
    "date": _counted(pa.date32(), 1, 90_000),
    "time": _counted(pa.time64("us"), 1_000_003, 86_400 * 10**6),
    "duration": _counted(pa.duration("us"), 1_000_003),
    "timestamp ms": _counted(pa.timestamp("ms"), 1_000_003),
    "timestamp us": _counted(pa.timestamp("us", "Europe/Oslo"), 10**9 + 7),
    "timestamp ns": _counted(pa.timestamp("ns"), 10**12 + 1000),
    "word": _words,
    "url": _urls,
    "binary": lambda keys: _words(keys).cast(pa.binary()),
    "category": lambda keys: _urls(keys).dictionary_encode(),
    "list": _lists(_integers(pa.int64())),
    "list of words": _lists(_words),
    "list of categories": _lists(lambda keys: _words(keys).dictionary_encode()),
    "struct": lambda keys: pa.StructArray.from_arrays([pa.array(keys), _words(keys)], ["n", "s"]),
    "map": _maps,
}


def column(name, rows, distinct, order, null_share, seed=0):
    random = np.random.default_rng(seed)
    keys = random.integers(0, distinct, rows, np.uint64)
    if order == "sorted":
        keys.sort()
    elif order == "runs":
        keys = keys[:: min(rows, 100)].repeat(100)[:rows]
    elif order == "drifting":  # A dictionary pays at first, and then overflows.
        keys[rows // 2 :] = np.arange(rows - rows // 2)
    nulls = random.random(rows) < null_share
    return MAKERS[name](keys).take(pa.array(np.arange(rows), mask=nulls))


@st.composite
def tables(draw, sizes, names=tuple(MAKERS), most_columns=3):
    rows = draw(st.sampled_from(sizes))
    chosen = draw(st.lists(st.sampled_from(names), min_size=1, max_size=most_columns, unique=True))
    return pa.table(
        {
            name: column(
                name,
                rows,
                draw(st.sampled_from([1, 2, 17, 256, 300, 5000, 66_000, 10**6])),
                draw(st.sampled_from(ORDERS)),
                draw(st.sampled_from([0, 0, 0.01, 0.5, 1])),
            )
            for name in chosen
        }
    )
