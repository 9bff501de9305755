"""Tables whose integers are shaped to reach each kind and width of run."""

import numpy as np
import pyarrow as pa

from tests.formats.orc.helpers import open_orc, read_from


def of_width(random, most_bits, count=None):
    bits = int(random.integers(0, most_bits + 1))
    return random.integers(0, 2**bits, count, np.uint64).astype(np.int64)


def stretch(random, bits):
    """Values that wrap where they leave `bits` bits."""
    count = random.choice([1, 2, 3, 10, 11, 33, 130, 257, 511, 512, 513, 1030])
    base = random.choice([0, of_width(random, bits - 1), -of_width(random, bits - 1), 2**63 - 1])
    values = of_width(random, bits, count)
    match random.integers(6):
        case 0:
            values = np.arange(count) * of_width(random, bits - 1)
        case 1:
            values = values.cumsum()
        case 2:
            values = values.repeat(random.integers(1, 14, count))[:count]
        case 3 | 4:
            values = of_width(random, bits // 2, count)
            outliers = random.choice([1, 2, 25, 29, 31])
            places = random.integers(-random.choice([3, count]), 0, outliers) % count
            values[places] = of_width(random, bits, outliers)
    return base + values * random.choice([1, -1])


def sample(random, rows):
    def integers(bits):
        values = np.concatenate([stretch(random, bits) for _ in range(rows // 150)])
        return np.resize(values, rows).astype(f"i{bits // 8}")

    def nulls():
        return np.resize(random.random(rows).repeat(random.choice([1, 700])), rows) < 0.2

    columns = {f"i{bits}": pa.array(integers(bits)) for bits in (8, 16, 32, 64)}
    columns["holed"] = pa.array(integers(64), mask=nulls())
    columns["flag"] = pa.array(integers(8) > 0, mask=nulls())
    columns["time"] = pa.array(integers(64) >> 1, pa.timestamp("ns"), mask=nulls())
    columns["price"] = columns["holed"].cast(pa.decimal128(38, 7))
    columns["text"] = pa.array(integers(16), mask=nulls()).cast(pa.string())
    offsets = np.append(0, np.cumsum(integers(8) & 3)).astype(np.int32)
    members = pa.StructArray.from_arrays([columns["holed"]], ["n"], mask=pa.array(nulls()))
    elements = members.take(np.arange(offsets[-1]) % rows)
    columns["nested"] = pa.ListArray.from_arrays(offsets, elements, mask=pa.array(nulls()))
    return pa.table(columns)


def assert_we_read(data, table, random):
    reader = open_orc(data)
    assert read_from(reader).equals(table)
    for length in (1, 40, 900):
        rows = np.resize(random.random(len(table)).repeat(length), len(table)) < 0.1 / length**0.1
        assert read_from(reader, rows=rows).equals(table.filter(rows))
