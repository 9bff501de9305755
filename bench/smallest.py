"""The Parquet that `compare --goal size --keep-order --compat latest` advises, against Vortex.

Vortex holds protobuf to an older version, so it is an extra of its own: `.[bench,vortex]`.
"""

import importlib.util
import statistics
from collections.abc import Iterator

import pyarrow as pa
from pyarrow import parquet

import colstore as cs
from bench import data
from bench.measure import US, Row, check, size, verdict


def sizes(name: str, table: pa.Table, budget: float = 30) -> tuple[dict[str, int], str]:
    import vortex

    source, ours, theirs = map(data.scratch, ("source.parquet", "smallest.parquet", "peer.vortex"))
    cs.write_table(table, source)
    asked = {"goal": "size", "keep_order": True, "compat": "latest", "budget": budget}
    layout = cs.compare(source, formats=["parquet"], **asked).recommended.layout
    options = {"compression": layout.compression, "properties": dict(layout.properties)}
    cs.convert(source, ours, compat="latest", **options)
    check(table, parquet.read_table(ours), f"the smallest Parquet of {name}")
    vortex.io.VortexWriteOptions.compact().write(table, str(theirs))
    return {US: ours.stat().st_size, "Vortex compact": theirs.stat().st_size}, str(layout)


def rows(repeats: int) -> Iterator[Row]:
    if importlib.util.find_spec("vortex") is None:
        yield Row("smallest Parquet", "not run", "Vortex is not installed", "")
        return
    ratios = []
    for load in (data.flights, data.lineitem, data.cities, data.stars):
        found, layout = sizes(load.__name__, load())
        ratios.append(found[US] / found["Vortex compact"])
        row = size(f"smallest Parquet, {load.__name__}", found, None)
        row.note = layout
        yield row
    mean = statistics.geometric_mean(ratios)
    yield Row("geometric mean", "", "", f"{mean:.3f} of it", verdict("at most 1", mean <= 1))
