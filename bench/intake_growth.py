"""Peak memory of `convert` from text, at ten times the rows of lineitem. It needs 12 GB of disk."""

from collections.abc import Iterator

from bench import data
from bench.growth import run_process
from bench.measure import Row, duck, verdict

_TOTALS = "SELECT count(*), sum(l_orderkey), max(l_shipdate), sum(length(l_comment)) FROM '{}'"


def _convert(scale: int, suffix: str) -> tuple[float, float]:
    source = (data.tpch(1) if scale == 1 else data.tpch(scale, "lineitem")) / "lineitem.parquet"
    text, out = data.scratch(f"grown{suffix}"), data.scratch("grown.parquet")
    database = duck()
    database.sql(f"COPY (FROM '{source}') TO '{text}'")
    measured = run_process(f"import colstore as cs\ncs.convert({str(text)!r}, {str(out)!r})")
    given, found = (database.sql(_TOTALS.format(path)).fetchall() for path in (source, out))
    if given != found:
        raise SystemExit(f"{suffix} at scale {scale}: colstore's rows differ from the source's")
    text.unlink()
    out.unlink()
    return measured


def rows(repeats: int) -> Iterator[Row]:
    # Uncompressed, the JSON would take 22 GB.
    for name, suffix in ("CSV", ".csv"), ("JSON Lines (zstd)", ".jsonl.zst"):
        (seconds, peak), (small_seconds, small_peak) = (_convert(n, suffix) for n in (10, 1))
        yield Row(
            f"convert {name} to Parquet, scale 10",
            f"{seconds:.1f} s, {peak:.0f} MB",
            f"scale 1, {small_seconds:.1f} s, {small_peak:.0f} MB",
            f"{seconds / small_seconds:.1f}x the time, {peak / small_peak:.2f}x the memory",
            verdict("under 1 GB", max(peak, small_peak) < 1000),
        )
