"""`colstore convert`."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

import click

import colstore
from colstore.cli import options, output
from colstore.cli.cluster import client_of
from colstore.cli.progress import progress
from colstore.render.terminal import counted, duration, paragraph, size

if TYPE_CHECKING:
    from colstore.table.tools.convert import Conversion

_SHOWN_NOTES = 10


@click.command(short_help="Write a file or table in another format or layout.")
@options.sources("SRC...")
@click.argument("path", metavar="DST")
@click.option("--format", metavar="NAME", help=f"{options.FORMATS}.  [default: by DST's suffix]")
@click.option(
    "--compression",
    metavar="CODEC[:LEVEL]",
    help="none, snappy, zlib, gzip, lz4, zstd, brotli, bzip2 or lzo.  "
    "[default: zstd for ORC and Parquet, else none]",
)
@options.compat
@click.option(
    "--time-zone",
    metavar="ZONE",
    help="Whose wall clock an instant becomes in Hive text and legacy ORC.  [default: UTC]",
)
@options.columns
@options.where
@options.list_option("--sort-by", help='Sort the rows; "a,b desc" sorts b downwards.')
@options.list_option("--bloom-filters", help="Add bloom filters on these columns.")
@options.number_option("--row-group-size", metavar="ROWS", help="Of row groups or stripes.")
@options.list_option("--partition-by", help="Write a folder for each value of these columns.")
@options.list_option("--bucket-by", help="Hash the rows to --buckets files by these columns.")
@options.number_option("--buckets", help="The number of buckets.")
@click.option("--target-size", metavar="SIZE", help="The size of a table's files, such as 256MB.")
@options.pair_option(
    "--property",
    "properties",
    help="A table property, such as orc.stripe.size=16777216. "
    "It applies to DST, and to a SRC that has no definition of its own.",
)
@click.option("--overwrite", is_flag=True, help="Replace DST.")
@click.option("--overwrite-partitions", is_flag=True, help="Replace the partitions that SRC has.")
@click.option("--append", is_flag=True, help="Add to the table at DST.")
@click.option("--verify", is_flag=True, help="Read back and compare before publishing.")
@options.schema
@click.option("--source-format", metavar="NAME", help="SRC's format.  [default: from the content]")
@options.pair_option(
    "--source-property",
    "source_properties",
    help="A table property of SRC alone; --property is then of DST alone.",
)
@options.encoding()
@options.timestamp_unit
@options.threads
@options.scheduler
@options.as_json
def convert(
    path: str,
    overwrite: bool,
    overwrite_partitions: bool,
    append: bool,
    source_properties: dict[str, str],
    encoding: str | None,
    scheduler: str | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Write the rows of SRC to DST, which appears whole or not at all.

    SRC is a file, a table's folder, a glob or a URL. "-" is standard input or output.

    \b
    Examples:
      colstore convert flights.csv flights.orc --verify
      colstore convert flights.orc by_month --format parquet --partition-by month
    """
    mode = _mode(
        path, overwrite=overwrite, overwrite_partitions=overwrite_partitions, append=append
    )
    is_piped = path == options.STANDARD_STREAM
    if is_piped:
        _check_output(arguments["format"], arguments["compression"])
    if encoding is not None:
        source_properties = (source_properties or arguments["properties"]) | {
            options.ENCODING: encoding
        }
    with client_of(scheduler) as client, progress("converting", beside_output=is_piped) as meter:
        done = colstore.convert(
            path=sys.stdout.buffer if is_piped else path,
            mode=mode,  # type: ignore[arg-type]
            source_properties=source_properties or None,
            client=client,
            progress=lambda rows, read, total: meter(read, total or None, counted(rows, "row")),
            **arguments,
        )
    with redirect_stdout(sys.stderr if is_piped else sys.stdout):
        output.show_result(done.as_dict, _lines(done), as_json)


def _check_output(format: str | None, compression: str | None) -> None:
    from colstore.formats.registry import get_format

    if format is None:
        raise click.UsageError("give --format to write to standard output")
    if sys.stdout.isatty() and not (get_format(format).is_text and compression in (None, "none")):
        raise click.UsageError("standard output is a terminal, and this is not text; redirect it")


def _lines(done: "Conversion") -> Iterator[str]:
    files = f" in {done.files:,} files" if done.files != 1 else ""
    summary = (
        f"{done.path}: {counted(done.rows, 'row')}{files}, {done.format} {done.compression}, "
        f"{size(done.source_bytes)} -> {size(done.output_bytes)} in {duration(done.seconds)}"
    )
    if done.time_zone is not None:
        summary += f", instants as wall clocks in {done.time_zone}"
    yield from paragraph(summary + ", verified" * done.verified, indent="  ")
    for note in done.notes[:_SHOWN_NOTES]:
        yield from paragraph(note, indent="  ")
    if len(done.notes) > _SHOWN_NOTES:
        yield f"and {len(done.notes) - _SHOWN_NOTES:,} more such cells, which --json lists"


def _mode(path: str, **flags: bool) -> str | None:
    from colstore.io import files, locate
    from colstore.table.metadata.state import is_visible

    modes = [mode for mode, given in flags.items() if given]
    if len(modes) > 1:
        raise click.UsageError("give only one of --overwrite, --overwrite-partitions and --append")
    if modes or path == options.STANDARD_STREAM:
        return next(iter(modes), None)
    target = locate(path)
    kind = files.kind_of(target)
    if kind == "file":
        raise FileExistsError(f"{target} exists; give --overwrite to replace it")
    if kind == "folder" and any(is_visible(e.path, e.is_folder) for e in files.list_folder(target)):
        raise FileExistsError(
            f"{target} is not empty; give --append, --overwrite or --overwrite-partitions"
        )
    return None
