"""Each kind and width of run, crossed with the C++ library both ways."""

import io

import numpy as np
import pyorc
import pytest

from colstore.formats.orc.proto import Kind, StreamKind
from colstore.threads import Workers
from tests.formats.orc.helpers import (
    STYLES,
    encode,
    file_of,
    open_orc,
    read_with_pyarrow,
    write,
    write_with_pyarrow,
)
from tests.formats.orc.patterns import assert_we_read, sample

SEEDS = [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 60))]


@pytest.mark.parametrize("seed", SEEDS)
def test_ours(seed):
    random = np.random.default_rng(seed)
    table = sample(random, 12_000)
    layout = {
        "orc.row.index.stride": random.choice([333, 1024, 5000]),
        "orc.compress.size": random.choice([300, 4096, 1 << 18]),
        "orc.stripe.row.count": random.choice([5000, 7001, 20_000]),
    }
    data = write(table, ["zstd", "none", "lz4", "lzo"][seed % 4], layout)
    assert read_with_pyarrow(data).equals(table)
    assert_we_read(data, table, random)
    assert open_orc(data).verify(Workers(1)).damage == []
    # C++ fails to skip direct strings that take no bytes, so "text" is left out.
    names = ["i16", "holed", "flag", "nested"]
    reader = pyorc.Reader(io.BytesIO(data), column_names=names, struct_repr=pyorc.StructRepr.DICT)
    for row in random.integers(0, len(table), 8).tolist():
        reader.seek(row)
        assert reader.read(3) == table.select(names).slice(row, 3).to_pylist()


@pytest.mark.parametrize("seed", SEEDS)
def test_pyarrows(seed):
    random = np.random.default_rng(seed)
    data = write_with_pyarrow(
        sample(random, 12_000),
        file_version="0.11" if seed % 3 == 2 else "0.12",
        compression=["zstd", "uncompressed"][seed % 4 // 2],
        compression_strategy=["speed", "compression"][seed % 2],
        row_index_stride=int(random.choice([333, 1024, 5000])),
        dictionary_key_size_threshold=float(random.choice([0, 1])),
    )
    assert_we_read(data, read_with_pyarrow(data), random)


@pytest.mark.parametrize("style", STYLES)
def test_pyarrow_reads_each_style(style):
    for column in sample(np.random.default_rng(0), 12_000).columns:
        if column.type == "int64":
            values = column.drop_null().to_numpy()
            streams = {StreamKind.DATA: encode(values, True, style)}
            found = read_with_pyarrow(file_of([{"kind": Kind.LONG}], streams, len(values)))
            assert found["a"].to_pylist() == values.tolist()
