import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from bench.tpch import QUERIES
from colstore.sql.session import connect
from tests.sql.harness import assert_rows, rows_of

FORMATS = ("parquet", "orc", "textfile")


@pytest.fixture(scope="module", params=["0.01", pytest.param("1", marks=pytest.mark.slow)])
def generated(request, tmp_path_factory):
    """The tables' Parquet files, and DuckDB's answers."""
    folder = tmp_path_factory.mktemp("tpch")
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, "parquet", "-s", request.param, "--output-dir", folder], check=True)
    paths = sorted(folder.glob("*.parquet"))
    with duckdb.connect() as oracle:
        for path in paths:
            oracle.read_parquet(str(path)).create_view(path.stem)
        return paths, {number: oracle.sql(query).fetchall() for number, query in QUERIES.items()}


@pytest.fixture(scope="module", params=FORMATS)
def tpch(request, generated):
    with connect() as session:
        for path in generated[0]:
            if request.param == "parquet":
                session.register(path.stem, path)
            else:
                session.register("source", path)
                session.sql(
                    f"CREATE TABLE {path.stem} STORED AS {request.param} AS SELECT * FROM source"
                )
        yield session


@pytest.mark.parametrize("number", QUERIES)
def test_gives_duckdbs_answer(tpch, generated, number):
    expected = generated[1][number]
    assert expected
    # DuckDB divides and averages decimals as doubles; Hive's types keep six decimal places.
    assert_rows(rows_of(tpch.sql(QUERIES[number]).to_table()), expected, True, tolerance=1e-6)
