import math
import os

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import colstore
from colstore.advise.layouts.candidates import TableLayout
from colstore.advise.layouts.request import read_request
from colstore.advise.layouts.slices import sorted_slices
from colstore.advise.layouts.table_sample import spread, take_sample
from colstore.advise.layouts.trials import TrialRunner
from colstore.advise.layouts.workloads import workloads
from colstore.sql.origin import Origin
from colstore.threads import Workers

ROWS = 200_000


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    random = np.random.default_rng(0)
    parts = random.integers(0, ROWS // 20, ROWS)
    table = pa.table(
        {
            "row": np.arange(ROWS),
            "part": parts,
            "price": random.integers(0, 1 << 40, ROWS)[parts],
            "flag": pa.array(["a", "b", None]).take(random.integers(0, 3, ROWS)),
            "score": pa.array([math.nan, None, -0.0, 0.0, 1.5]).take(random.integers(0, 5, ROWS)),
        }
    )
    path = tmp_path_factory.mktemp("source") / "source.orc"
    colstore.write_table(table, path, properties={"orc.stripe.row.count": ROWS // 20})
    return path


def sampled(path, deadline=math.inf):
    return take_sample(Origin(path).open(), [], 600_000, deadline, Workers())


def runner_of(path, filters, scratch):
    dataset = Origin(path).open()
    work = workloads(dataset, None, filters, None, {})
    seen = take_sample(dataset, [each.filter for each in work], 3_000_000, math.inf, Workers())
    request = read_request(None, None, "scan", None, False, False, "standard")
    return TrialRunner(dataset, seen, work, str(scratch), request, Workers())


def runs(positions):
    return 1 + np.count_nonzero(np.diff(np.sort(positions)) != 1)


def test_runs_come_from_across_the_table(source):
    seen = sampled(source)
    rows = seen.runs["row"].to_numpy()
    assert (seen.rows, seen.is_complete, seen.is_whole) == (ROWS, True, False)
    assert 300_000 <= seen.runs.nbytes <= 660_000
    assert (np.diff(rows) > 0).all()
    assert runs(rows) <= 32
    assert set(rows * 4 // ROWS) == {0, 1, 2, 3}


def test_a_sample_out_of_time_still_knows_the_row_count(source):
    seen = sampled(source, deadline=0)
    assert (seen.rows, seen.is_complete) == (ROWS, False)
    assert seen.rows_seen < ROWS / 2
    (rows,) = sorted_slices(seen, [("part",)], Workers())
    assert rows.num_rows == pytest.approx(seen.runs.num_rows, rel=0.3)


@pytest.mark.parametrize("order", [("part",), ("flag",), ("score", "flag", "part"), ("row",)])
def test_slices_are_runs_of_the_sorted_table(source, tmp_path, order):
    seen = sampled(source)
    (rows,) = sorted_slices(seen, [order], Workers())
    colstore.convert(source, tmp_path / "sorted.orc", sort_by=order)
    ranks = np.argsort(colstore.read_table(tmp_path / "sorted.orc")["row"].to_numpy())
    assert runs(ranks[rows["row"].to_numpy()]) == 12
    assert rows.num_rows == pytest.approx(seen.runs.num_rows, rel=0.3)


def test_slices_forecast_a_sorted_size_that_a_sorted_sample_misses(source, tmp_path):
    def bytes_per_row(table):
        colstore.write_table(table, tmp_path / "t.orc", sort_by="part")
        return os.path.getsize(tmp_path / "t.orc") / table.num_rows

    seen = sampled(source)
    real = bytes_per_row(colstore.read_table(source))
    assert bytes_per_row(seen.runs) > 1.3 * real
    assert bytes_per_row(*sorted_slices(seen, [("part",)], Workers())) == pytest.approx(
        real, rel=0.1
    )


@settings(max_examples=20)
@given(st.integers(0, 500))
def test_spread_visits_each_number_and_soon_reaches_every_quarter(count):
    order = spread(count)
    assert sorted(order) == list(range(count))
    assert count < 20 or {number * 4 // count for number in order[:6]} == {0, 1, 2, 3}


@pytest.mark.parametrize("format", ["orc", "parquet"])
def test_the_bytes_that_a_lookup_reads_are_forecast_from_a_sample(tmp_path, format):
    random, rows = np.random.default_rng(0), 600_000
    table = pa.table({"id": np.arange(rows), "key": random.integers(0, rows // 6, rows)})
    table = table.append_column("value", pa.array(random.random(rows)))
    colstore.write_table(table, tmp_path / "source.orc", compression="none")
    filters = ["key = 777", "id = 456789", "key < 30000"]
    runner = runner_of(tmp_path / "source.orc", filters, tmp_path)
    for options in ({}, {"sort_by": ("key",)}, {"bloom_filters": ("id", "key")}):
        trial = runner.attempt(TableLayout(format, "snappy", **options), math.inf)
        assert trial.scale > 4
        colstore.write_table(table, tmp_path / f"real.{format}", compression="snappy", **options)
        for forecast, workload in zip(runner.candidate(trial).scans, runner.workloads, strict=True):
            real = workload.run(Origin(tmp_path / f"real.{format}"), Workers()).bytes_read
            assert 0.5 < forecast.bytes_read / real < 2, (options, workload.name)


def test_a_column_may_have_no_name(tmp_path):
    colstore.write_table(pa.table({"": np.arange(ROWS) % 1000}), tmp_path / "t.parquet")
    (rows,) = sorted_slices(sampled(tmp_path / "t.parquet"), [("",)], Workers())
    assert runs(np.unique(rows[""].to_numpy())) == 12


def test_a_level_that_was_tried_on_few_rows_scans_as_its_codec_does(source, tmp_path):
    runner = runner_of(source, None, tmp_path)
    usual = runner.attempt(TableLayout("orc", "zstd"), math.inf)
    strong = runner.attempt(TableLayout("orc", "zstd:9"), 1e-6)
    assert strong.scale > 8 * usual.scale
    assert runner.candidate(strong).scan_seconds == runner.candidate(usual).scan_seconds
