"""`colstore inspect`."""

from typing import Any

import click

import colstore
from colstore.cli import options, output
from colstore.cli.progress import progress


@click.command(short_help="Show what takes a file's space, or how its bytes are laid out.")
@options.source("path")
@click.option("--regions", is_flag=True, help="Show the file as it is read, from the back.")
@options.number_option("--depth", help="Show only this many levels of regions.  [default: all]")
@options.list_option("--columns", help="Show only these columns.")
@options.opening
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with columns and regions.")
def inspect(
    path: str,
    regions: bool,
    depth: int | None,
    columns: list[str] | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Show each column of PATH: its type, encoding, size, NULLs and bounds.

    With --regions, show every byte instead: postscript, footer, stripes, streams and index
    entries; or footer, row groups, column chunks and pages.

    \b
    Examples:
      colstore inspect flights.orc
      colstore inspect flights.parquet --regions --depth 2
    """
    from colstore.cli import layout

    with progress("inspecting"):
        found = layout.only_columns(colstore.inspect(path, **arguments), columns)
    view = layout.region_view(found, depth) if regions or depth else layout.column_view(found)
    output.show_result(found.as_dict, view, as_json)
