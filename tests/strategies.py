"""Random Arrow tables for property tests, and a comparison that tells every value apart."""

import decimal
import math

import numpy as np
import pyarrow as pa
from hypothesis import strategies as st

from colstore.types.storage import is_any_list

HIVE_TYPES = [
    pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64(),
    pa.string(), pa.binary(), pa.date32(), pa.timestamp("ns"), pa.timestamp("ns", "UTC"),
    pa.decimal128(5, 2), pa.decimal128(18, 4), pa.decimal128(38, 10),
]  # fmt: skip
OTHER_TYPES = [
    pa.null(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64(), pa.float16(),
    pa.large_string(), pa.string_view(), pa.large_binary(), pa.binary_view(), pa.binary(3),
    pa.date64(), pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"),
    pa.duration("s"), pa.duration("ns"), pa.timestamp("s"), pa.timestamp("ms", "+05:30"),
    pa.timestamp("us", "Europe/Paris"), pa.decimal32(7, 1), pa.decimal64(12, 0),
    pa.decimal256(30, 5), pa.dictionary(pa.int8(), pa.string()),
    pa.dictionary(pa.int32(), pa.int64()), pa.uuid(), pa.json_(),
]  # fmt: skip
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DAYS = st.integers(-719_162, 2_932_896)  # The years 1 to 9999.


def nested_types(leaves=HIVE_TYPES, *, every_layout=False):
    def wrap(inner):
        lists = [pa.list_, pa.large_list, pa.list_view, lambda item: pa.list_(item, 2)]
        return st.one_of(
            *(inner.map(build) for build in (lists if every_layout else lists[:1])),
            st.builds(pa.map_, st.sampled_from([pa.string(), pa.int32()]), inner),
            st.lists(inner, min_size=1, max_size=3).map(
                lambda kinds: pa.struct([(f"f{n}", kind) for n, kind in enumerate(kinds)])
            ),
        )

    # pyarrow cannot build extension types inside others from Python values.
    inner = [kind for kind in leaves if not isinstance(kind, pa.BaseExtensionType)]
    return st.sampled_from(leaves) | st.recursive(st.sampled_from(inner), wrap, max_leaves=4)


def _between(low, high):
    return st.sampled_from([low, high]) | st.integers(low, high)


def values(kind):
    """Python values for pa.array, extremes included and NULL not."""
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return st.just('{"a": 1}') if kind == pa.json_() else values(kind.storage_type)
    if types.is_null(kind):
        return st.none()
    if types.is_boolean(kind):
        return st.booleans()
    if types.is_unsigned_integer(kind):
        return _between(0, 2**kind.bit_width - 1)
    if types.is_integer(kind) or types.is_duration(kind):
        return _between(-(2 ** (kind.bit_width - 1)), 2 ** (kind.bit_width - 1) - 1)
    if types.is_floating(kind):
        return st.floats(width=kind.bit_width)
    if types.is_decimal(kind):
        most = 10**kind.precision - 1
        return _between(-most, most).map(lambda n: decimal.Decimal(f"{n}e{-kind.scale}"))
    if types.is_date(kind):
        return _DAYS if types.is_date32(kind) else _DAYS.map(lambda day: day * 86_400_000)
    if types.is_time(kind):
        return _between(0, 86_400 * _PER_SECOND[kind.unit] - 1)
    if types.is_timestamp(kind):
        per_second = _PER_SECOND[kind.unit]
        ticks = _between(-9_200_000_000 * per_second, 9_200_000_000 * per_second)
        # ORC refuses the last second of 1969, so those fractions move to the second before.
        return ticks.map(lambda tick: tick - per_second if -per_second < tick < 0 else tick)
    if types.is_fixed_size_binary(kind):
        return st.binary(min_size=kind.byte_width, max_size=kind.byte_width)
    if types.is_dictionary(kind):
        return values(kind.value_type)
    if types.is_map(kind):
        entry = st.tuples(values(kind.key_type), st.none() | values(kind.item_type))
        return st.lists(entry, max_size=3, unique_by=lambda pair: pair[0])
    if is_any_list(kind):
        size = getattr(kind, "list_size", None)
        return st.lists(st.none() | values(kind.value_type), min_size=size or 0, max_size=size or 3)
    if types.is_struct(kind):
        return st.fixed_dictionaries({f.name: st.none() | values(f.type) for f in kind})
    return st.text(max_size=20) if "string" in str(kind) else st.binary(max_size=20)


@st.composite
def tables(draw, types=None, max_rows=30, max_columns=4):
    """Tables with nulls, repeats, slices and chunks. `types` is a strategy; flat by default."""
    types = st.sampled_from(HIVE_TYPES) if types is None else types
    rows = draw(st.integers(0, max_rows))
    columns = {}
    for number, kind in enumerate(draw(st.lists(types, min_size=1, max_size=max_columns))):
        pool = draw(st.lists(values(kind), min_size=1, max_size=8)) + draw(
            st.sampled_from([[], [None]])
        )
        random = draw(st.randoms(use_true_random=True))
        skipped, cut = draw(st.integers(0, 3)), draw(st.integers(0, rows))
        array = pa.array(random.choices(pool, k=skipped + rows), kind)[skipped:]
        columns[f"c{number}"] = pa.chunked_array([array[:cut], array[cut:]] if cut else [array])
    return pa.table(columns)


def _exact(scalar):
    if not scalar.is_valid:
        return None
    kind = scalar.type
    if pa.types.is_map(kind) or is_any_list(kind):
        return [_exact(item) for item in scalar.values]
    if pa.types.is_struct(kind):
        return tuple(_exact(scalar[index]) for index in range(kind.num_fields))
    if isinstance(
        scalar, pa.DictionaryScalar | pa.ExtensionScalar | pa.UnionScalar | pa.RunEndEncodedScalar
    ):
        return _exact(scalar.value)
    if pa.types.is_temporal(kind):
        return scalar.value
    value = scalar.as_py()
    if pa.types.is_floating(kind):
        return "nan" if math.isnan(value) else float(value).hex()
    return value


def exact_values(column):
    """The column as Python values in which NaN equals NaN, and -0.0 does not equal 0.0."""
    return [_exact(scalar) for scalar in column]


def assert_same(actual, expected):
    actual.validate(full=True)
    assert actual.column_names == expected.column_names
    assert actual.schema.types == expected.schema.types
    assert actual.num_rows == expected.num_rows
    for name, got, wanted in zip(actual.column_names, actual, expected, strict=True):
        if "float" in str(got.type) or "double" in str(got.type) or not got.equals(wanted):
            assert exact_values(got) == exact_values(wanted), name


def ranges_of(mask):
    """The [start, stop) of each run of true flags."""
    return np.flatnonzero(np.diff(np.concatenate([[0], mask, [0]]))).reshape(-1, 2)
