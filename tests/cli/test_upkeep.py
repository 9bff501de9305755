"""`compact`, `recover` and `diff --unordered` at the command line."""

from pathlib import Path

import colstore


def test_compact_goes_on_past_a_table_that_fails(cli, trips):
    for _ in range(3):
        colstore.write_table(trips, "t", mode="append", partition_by="city")
    assert "city=Lima: 3 files" in cli("compact", "t", "--dry-run").out
    assert (
        cli("compact", "t", "--where", "city = 'Lima'", "--json").json["tables"][0]["files_after"]
        == 7
    )
    outcome = cli("compact", "missing", "t", status=1)
    assert "missing" in outcome.err and "7 files -> 3" in outcome.out
    assert "nothing to do" in cli("compact", "t").out


def test_recover_exits_with_1_for_lost_rows(cli, trips):
    assert "300 rows saved, none lost" in cli("recover", "trips.orc", "whole.orc").out
    colstore.write_table(trips, path := Path("a.orc"), properties={"orc.stripe.row.count": 100})
    data = bytearray(path.read_bytes())
    data[len(data) // 8] ^= 1
    path.write_bytes(data)
    assert "colstore recover" in cli("cat", path, status=1).err
    assert "rows 0 to 99" in cli("recover", path, "b.orc", status=1).out


def test_diff_can_ignore_the_order(cli, trips):
    cli("convert", "trips.orc", "sorted.parquet", "--sort-by", "city")
    assert "same: 300 rows" in cli("diff", "trips.orc", "sorted.parquet", "--unordered").out
    cli("convert", "sorted.parquet", "less.parquet", "--where", "id != 4")
    shown = cli("diff", "trips.orc", "less.parquet", "--unordered", status=1).out
    assert "1 row only in A, 0 only in B" in shown and "id=4, city='Lima', fare=1.0" in shown
