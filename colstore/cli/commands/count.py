"""`colstore count`."""

from typing import Any

import click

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
    from colstore.cli.rows import count_rows

    with progress("counting"):
        rows, stats = count_rows(**arguments)
    if as_json:
        output.show_json({"rows": rows, "stats": stats.as_dict()})
    else:
        output.show([str(rows)])
