"""The promises that are made of the flights and of TPC-H's lineitem."""

import os

import pyarrow.parquet
import pytest

import colstore
from bench import data

pytestmark = pytest.mark.slow


def written(source, layout, folder):
    target = folder / f"real.{layout.format}"
    colstore.convert(
        source,
        target,
        compression=layout.compression,
        sort_by=layout.sort_by,
        properties=dict(layout.properties),
    )
    return os.path.getsize(target)


def test_the_flights_shrink_to_two_thirds_of_pyarrows_size(tmp_path):
    source = tmp_path / "flights.parquet"
    pyarrow.parquet.write_table(data.flights(), source, compression="zstd")
    best = colstore.compare(source, goal="size").recommended
    assert written(source, best.layout, tmp_path) <= 0.65 * os.path.getsize(source)


def test_lineitems_estimates_are_within_a_tenth(tmp_path):
    source = data.tpch(1) / "lineitem.parquet"
    filters = ["l_partkey = 7", "l_returnflag = 'R'", "l_shipdate > '1998-06-01'"]
    options = {"formats": ["orc", "parquet"], "codecs": ["zstd:3"], "goal": "size"}
    found = colstore.compare(source, columns=["l_tax"], filters=filters, **options)
    assert {("l_partkey",), ("l_returnflag",)} <= {each.layout.sort_by for each in found.candidates}
    for each in found.candidates:
        assert each.estimated
        real = written(source, each.layout, tmp_path)
        assert each.bytes == pytest.approx(real, rel=0.1), each.layout
