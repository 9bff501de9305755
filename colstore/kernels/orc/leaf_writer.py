"""Encoding one row group of a column that has no children: streams, statistics and bloom filter."""

import cython
from cython import address, cast, pointer
from cython.cimports.colstore.kernels.common.growing import append, reserve, reuse
from cython.cimports.colstore.kernels.common.machine import Source, Target
from cython.cimports.colstore.kernels.common.views import Values
from cython.cimports.colstore.kernels.orc.bloom import put_filter
from cython.cimports.colstore.kernels.orc.decimals import (
    LONGEST_VARINT,
    encode_decimals,
    has_digits,
)
from cython.cimports.colstore.kernels.orc.format import (
    BOOLEAN,
    BYTE,
    DECIMAL,
    DOUBLE,
    FLOAT,
    is_bytes,
    is_timestamp,
)
from cython.cimports.colstore.kernels.orc.out_stream import mark_group
from cython.cimports.colstore.kernels.orc.reading import Numbers, count_set
from cython.cimports.colstore.kernels.orc.run_writer import (
    add_booleans,
    add_bytes,
    add_integers,
    add_repeat,
)
from cython.cimports.colstore.kernels.orc.statistics import (
    summarise_decimals,
    summarise_floats,
    summarise_integers,
)
from cython.cimports.colstore.kernels.orc.string_writer import add_strings
from cython.cimports.colstore.kernels.orc.timestamps import encode_timestamps, vector_of
from cython.cimports.colstore.kernels.orc.writing import (
    BLOOM_SLOT,
    DATA_SLOT,
    SECONDARY_SLOT,
    Out,
    Summary,
    Worker,
    Writer,
    integer_at,
)
from cython.cimports.libc.stdint import int64_t

from colstore.errors import SchemaError

Dense = cython.typedef(pointer[Values])
Found = cython.typedef(pointer[Summary])
Work = cython.typedef(pointer[Worker])


@cython.cfunc
@cython.nogil
def _add_integers(column: Writer, values: Values, summary: Found, worker: Work) -> cython.int:
    data: Out = address(column.streams[DATA_SLOT])
    numbers: Numbers = cast(Numbers, values.data)
    i: int64_t
    if values.width < 8:
        numbers = cast(Numbers, reuse(address(worker.numbers), 8 * values.count))
        for i in range(values.count):
            numbers[i] = integer_at(address(values), i)
    summarise_integers(summary, numbers, values.count)
    if column.type.kind == BYTE:
        return add_bytes(data, values.data, values.count)
    return add_integers(data, numbers, values.count, worker)


@cython.cfunc
@cython.nogil
def _add_decimals(column: Writer, values: Dense, summary: Found) -> cython.int:
    type = column.type
    summarise_decimals(summary, values)
    if not (has_digits(summary.low, type.precision) and has_digits(summary.high, type.precision)):
        raise SchemaError(
            f"a value has more digits than decimal({type.precision}, {type.scale}) allows"
        )
    data: Out = address(column.streams[DATA_SLOT])
    mark_group(data)
    out: Target = reserve(address(data.raw), LONGEST_VARINT * values.count)
    data.raw.size += encode_decimals(values.data, values.count, out) - out
    return add_repeat(address(column.streams[SECONDARY_SLOT]), type.scale, values.count)


@cython.cfunc
@cython.nogil
def _add_timestamps(column: Writer, values: Dense, summary: Found, worker: Work) -> cython.int:
    """`values` are left as readers will show them, which in a TIMESTAMP is as wall clocks."""
    type = column.type
    count: int64_t = values.count
    ticks: Numbers = cast(Numbers, values.data)
    seconds: Numbers = cast(Numbers, reuse(address(worker.numbers), 16 * count))
    if type.is_shifted and count:
        shown: Numbers = cast(Numbers, reuse(address(worker.others), 16 * count))
        with cython.gil:
            cast(object, column.options.plan).shift(
                type.per_second, vector_of(ticks, count), vector_of(shown, 2 * count)
            )
        values.data, ticks = cast(Source, shown), shown + count
    summarise_integers(summary, cast(Numbers, values.data), count)
    is_standard: cython.bint = encode_timestamps(
        ticks, count, type.per_second, type.base, seconds, seconds + count
    )
    if not is_standard and not column.options.is_latest:
        raise SchemaError(
            "ORC has no standard form for a fraction of the last second of 1969 (UTC), and "
            "Spark and Hive would fail on the whole file; round those values, write Parquet, "
            'or pass compat="latest" for a file that only pyarrow and colstore read'
        )
    add_integers(address(column.streams[DATA_SLOT]), seconds, count, worker)
    return add_integers(address(column.streams[SECONDARY_SLOT]), seconds + count, count, worker)


def add_values(column: Writer, values: Values, summary: Found, worker: Work) -> cython.int:
    """Add a row group's values that are not NULL, and put their bounds and sum in `summary`."""
    kind: int64_t = column.type.kind
    data: Out = address(column.streams[DATA_SLOT])
    if kind == BOOLEAN:
        summary.total = count_set(values.data, values.count)
        add_booleans(data, values.data, values.count, worker)
    elif kind == FLOAT or kind == DOUBLE:
        summarise_floats(summary, address(values))
        mark_group(data)
        append(address(data.raw), values.data, values.count * values.width)
    elif kind == DECIMAL:
        _add_decimals(column, address(values), summary)
    elif is_timestamp(kind):
        _add_timestamps(column, address(values), summary, worker)
    elif is_bytes(kind):
        add_strings(column, address(values), summary, worker)
    else:
        _add_integers(column, values, summary, worker)
    if column.type.has_bloom:
        filters = address(column.streams[BLOOM_SLOT].raw)
        put_filter(filters, column.type, address(values), column.options)
    return 0
