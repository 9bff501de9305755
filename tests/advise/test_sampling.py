import math
import os

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import colstore
from colstore.advise.origin import Origin
from colstore.advise.slices import sorted_slices
from colstore.advise.survey import spread, survey
from colstore.advise.trial import filtered_cost
from colstore.advise.workloads import Run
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


def surveyed(path, deadline=math.inf):
    return survey(Origin(path).open(), [], 600_000, deadline, Workers())


def runs(positions):
    return 1 + np.count_nonzero(np.diff(np.sort(positions)) != 1)


def test_pieces_are_runs_from_across_the_table(source):
    seen = surveyed(source)
    rows = seen.pieces["row"].to_numpy()
    assert (seen.rows, seen.is_complete, seen.is_whole) == (ROWS, True, False)
    assert 300_000 <= seen.pieces.nbytes <= 660_000
    assert (np.diff(rows) > 0).all()
    assert runs(rows) <= 32
    assert set(rows * 4 // ROWS) == {0, 1, 2, 3}


def test_a_survey_out_of_time_still_knows_the_row_count(source):
    seen = surveyed(source, deadline=0)
    assert (seen.rows, seen.is_complete) == (ROWS, False)
    assert seen.rows_seen < ROWS / 2
    (rows,) = sorted_slices(seen, [("part",)], Workers())
    assert rows.num_rows == pytest.approx(seen.pieces.num_rows, rel=0.3)


@pytest.mark.parametrize("order", [("part",), ("flag",), ("score", "flag", "part"), ("row",)])
def test_slices_are_runs_of_the_sorted_table(source, tmp_path, order):
    seen = surveyed(source)
    (rows,) = sorted_slices(seen, [order], Workers())
    colstore.convert(source, tmp_path / "sorted.orc", sort_by=order)
    ranks = np.argsort(colstore.read_table(tmp_path / "sorted.orc")["row"].to_numpy())
    assert runs(ranks[rows["row"].to_numpy()]) == 12
    assert rows.num_rows == pytest.approx(seen.pieces.num_rows, rel=0.3)


def test_slices_forecast_a_sorted_size_that_a_sorted_sample_misses(source, tmp_path):
    def bytes_per_row(table):
        colstore.write_table(table, tmp_path / "t.orc", sort_by="part")
        return os.path.getsize(tmp_path / "t.orc") / table.num_rows

    seen = surveyed(source)
    real = bytes_per_row(colstore.read_table(source))
    assert bytes_per_row(seen.pieces) > 1.3 * real
    assert bytes_per_row(*sorted_slices(seen, [("part",)], Workers())) == pytest.approx(
        real, rel=0.1
    )


@settings(max_examples=20)
@given(st.integers(0, 500))
def test_spread_visits_each_number_and_soon_reaches_every_quarter(count):
    order = spread(count)
    assert sorted(order) == list(range(count))
    assert count < 20 or {number * 4 // count for number in order[:6]} == {0, 1, 2, 3}


def test_a_pruned_lookup_is_not_scaled_with_the_table():
    everything = Run(1.0, 1_000_000, 100_000, 100_000)
    lookup, unpruned = Run(0.1, 100_000, 3, 10_000), Run(1.0, 1_000_000, 3, 100_000)
    assert filtered_cost([lookup], everything, 50, 7, True).bytes_read == pytest.approx(
        1e5, rel=0.01
    )
    assert filtered_cost([unpruned], everything, 50, 7, False).bytes_read == 50_000_000
    missed = Run(0.001, 1000, 0, 0)
    assert filtered_cost([missed], everything, 50, 1e6, True).bytes_read == pytest.approx(
        1e7, rel=0.02
    )
