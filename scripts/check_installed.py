"""Uses an installed colstore that has no extras: every kernel, format and codec, and a query."""

import importlib
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet

import colstore as cs
from colstore.codecs.builtin import CODECS

PACKAGE = Path(cs.__file__).parent
ROWS = pa.table({"id": range(1000), "city": ["Oslo", "Zürich"] * 500})


def check(folder: Path) -> None:
    # Importing a kernel fails if it was not compiled, or needs a symbol that this system lacks.
    for kernel in PACKAGE.glob("kernels/*/[a-z]*.py"):
        importlib.import_module(f"colstore.kernels.{kernel.parent.name}.{kernel.stem}")

    for codec in CODECS:
        packed, out = codec.compress(b"ab" * 500, None), bytearray(1000)
        codec.decompress_into(packed, memoryview(out))
        assert out == b"ab" * 500, codec.name

    cs.write_table(ROWS, folder / "rows.csv")
    for suffix in ("orc", "parquet", "txt", "seq", "jsonl", "arrow"):
        cs.convert(folder / "rows.csv", folder / f"rows.{suffix}")
        assert cs.read_table(folder / f"rows.{suffix}").to_pydict() == ROWS.to_pydict(), suffix
    assert pyarrow.orc.read_table(folder / "rows.orc").equals(ROWS)
    assert pyarrow.parquet.read_table(folder / "rows.parquet").equals(ROWS)

    cs.write_table(ROWS, folder / "by_city", format="orc", partition_by="city")
    session = cs.connect()
    session.register("t", folder / "by_city")
    totals = session.sql("SELECT sum(id) AS total FROM t GROUP BY city ORDER BY city").to_table()
    assert totals["total"].to_pylist() == [249_500, 250_000]


if __name__ == "__main__":
    if not PACKAGE.is_relative_to(sys.prefix):
        sys.exit(f"colstore was imported from {PACKAGE}, not from this environment")
    with tempfile.TemporaryDirectory() as name:
        check(Path(name))
    print(f"colstore {cs.__version__} works as installed.")
