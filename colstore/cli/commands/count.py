"""`colstore count`."""

from typing import Any

import click

import colstore
from colstore.cli import options, output
from colstore.cli.progress import progress


@click.command(short_help="Count rows.")
@options.sources()
@options.reading
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with what the count cost.")
def count(as_json: bool, **arguments: Any) -> None:
    """Count the rows of PATH. Without --where, ORC and Parquet answer from their footers.

    \b
    Example:
      colstore count flights.orc --where "dep_delay > 60"
    """
    with progress("counting"), colstore.scan(**arguments) as scan:
        rows = scan.count_rows()
    if as_json:
        output.show_json({"rows": rows, "stats": scan.stats.as_dict()})
    else:
        output.show([str(rows)])
