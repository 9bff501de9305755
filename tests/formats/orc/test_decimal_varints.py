from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import orc

import colstore as cs


@pytest.mark.parametrize("precision", [4, 15])
@pytest.mark.parametrize("lead", range(3))
def test_runs_of_varints_of_one_and_two_bytes(tmp_path, precision, lead):
    unscaled = [1] * lead + list(range(-8200, 8200))
    values = pa.array([Decimal(n).scaleb(-2) for n in unscaled], pa.decimal128(precision, 2))
    orc.write_table(table := pa.table({"d": values}), path := tmp_path / "a.orc")
    assert cs.read_table(path).equals(table)
