"""Reading, writing and size, with zstd, checksums and default settings.

Parquet sizes compare like with like: every writer's defaults and zstd, which for all of them means
PLAIN, dictionary and RLE. colstore's files also hold a page index and checksums.
"""

from collections.abc import Iterator
from functools import partial

import polars as pl
import pyarrow as pa
from pyarrow import csv, orc, parquet

import colstore as cs
from bench import data
from bench.floor import above_floor
from bench.measure import US, Row, check, duck, in_turns, size, speed

_ORDINARY_ENCODINGS = {"PLAIN", "RLE", "PLAIN_DICTIONARY", "RLE_DICTIONARY"}


def rows(repeats: int) -> Iterator[Row]:
    tables = ("lineitem", data.lineitem(), 5, 5.5), ("flights", data.flights(), 3.5, 4)
    for name, table, read, write in tables:
        yield from orc_rows(name, table, repeats, read, write, at_most=1)
        yield from parquet_rows(name, table, repeats, read=1, write=1, at_most=0.98)
        yield text_row(name, table, repeats)


def _race(work, ours, peers, repeats, target) -> Row:
    seconds = in_turns({US: ours, **peers}, repeats)
    return speed(work, seconds, target, above_floor(ours, seconds[US]))


def orc_rows(name, table, repeats, read=None, write=None, at_most=None) -> Iterator[Row]:
    ours, theirs = data.scratch("ours.orc"), data.scratch("theirs.orc")
    peer_write = partial(orc.write_table, table, theirs, compression="zstd")
    peers = {"pyarrow": partial(peer_write, dictionary_key_size_threshold=0.8)}
    yield _race(f"ORC write, {name}", partial(cs.write_table, table, ours), peers, repeats, write)

    sizes = []
    for strategy in ("speed", "compression"):
        for threshold in (0.0, 0.8):
            peer_write(
                dictionary_key_size_threshold=threshold,
                compression_strategy=strategy,
                compression_block_size=1 << 18,
            )
            sizes.append(theirs.stat().st_size)
    peers["pyarrow"]()
    sizes.append(theirs.stat().st_size)
    yield size(f"ORC size, {name}", {US: ours.stat().st_size, "pyarrow": min(sizes)}, at_most)

    peer_write()
    for whose, path in (("pyarrow's", theirs), ("our", ours)):
        check(cs.read_table(path), orc.read_table(path), f"{whose} ORC of {name}")
        check(table, cs.read_table(path), f"{whose} ORC of {name}")
        peers = {"pyarrow": partial(orc.read_table, path)}
        work = f"ORC read, {name}, {whose} file"
        yield _race(work, partial(cs.read_table, path), peers, repeats, read)


def _encodings(path) -> set[str]:
    footer = parquet.read_metadata(path)
    groups = map(footer.row_group, range(footer.num_row_groups))
    chunks = (group.column(number) for group in groups for number in range(group.num_columns))
    return {name for chunk in chunks for name in chunk.encodings}


def parquet_rows(name, table, repeats, read=None, write=None, at_most=None) -> Iterator[Row]:
    paths = {who: data.scratch(f"{who}.parquet") for who in (US, "pyarrow", "Polars", "DuckDB")}
    # Each peer starts from, and ends in, its own kind of table.
    frame, database = pl.from_arrow(table), duck()
    database.from_arrow(table).create("t")
    peers = {
        "pyarrow": partial(parquet.write_table, table, paths["pyarrow"], compression="zstd"),
        "Polars": partial(frame.write_parquet, paths["Polars"], compression="zstd"),
        "DuckDB": lambda: database.table("t").to_parquet(str(paths["DuckDB"]), compression="zstd"),
    }
    ours = partial(cs.write_table, table, paths[US])
    yield _race(f"Parquet write, {name}", ours, peers, repeats, write)
    sizes = {who: path.stat().st_size for who, path in paths.items()}
    for who, path in paths.items():
        if unusual := _encodings(path) - _ORDINARY_ENCODINGS:
            raise AssertionError(f"{who} wrote {sorted(unusual)}, so the sizes do not compare")
    yield size(f"Parquet size, {name}", sizes, at_most)

    for whose, path in (("pyarrow's", paths["pyarrow"]), ("our", paths[US])):
        check(cs.read_table(path), parquet.read_table(path), f"{whose} Parquet of {name}")
        check(table, cs.read_table(path), f"{whose} Parquet of {name}")
        peers = {
            "pyarrow": partial(parquet.read_table, path),
            "Polars": partial(pl.read_parquet, path),
            "DuckDB": lambda path=path: database.read_parquet(str(path)).to_arrow_table(),
        }
        work = f"Parquet read, {name}, {whose} file"
        yield _race(work, partial(cs.read_table, path), peers, repeats, read)


def text_row(name: str, table: pa.Table, repeats: int) -> Row:
    # Hive's text has no zones.
    fields = [
        field.with_type(pa.timestamp(field.type.unit))
        if pa.types.is_timestamp(field.type)
        else field
        for field in table.schema
    ]
    table, path = table.cast(pa.schema(fields)), data.scratch("table.txt")
    cs.write_table(table, path)
    theirs = partial(
        csv.read_csv,
        path,
        csv.ReadOptions(column_names=table.column_names),
        csv.ParseOptions(delimiter="\x01", quote_char=False),
        csv.ConvertOptions(
            column_types=table.schema, null_values=["\\N"], strings_can_be_null=True
        ),
    )
    check(cs.read_table(path), theirs(), f"text of {name}")
    seconds = in_turns({US: partial(cs.read_table, path), "pyarrow.csv": theirs}, repeats)
    return speed(f"TEXTFILE read, {name}", seconds, 1.5)
