"""`colstore head`."""

from typing import Any

import click

import colstore
from colstore.cli import options, output
from colstore.cli.progress import progress
from colstore.threads import Workers


@click.command(short_help="Show the first rows.")
@options.sources()
@options.limit("-n", "--rows", "limit", help="How many rows.  [default: 10]")
@options.reading
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, as cat does.")
def head(as_json: bool, **arguments: Any) -> None:
    """Show the first rows of PATH as a table, reading only their bytes.

    \b
    Example:
      colstore head flights.orc -n 5 --columns origin,dest --where "month = 7"
    """
    with progress("reading"):
        table = colstore.read_table(**arguments, use_pandas_metadata=False)
    if as_json:
        from colstore.cli.rows import write_rows
        from colstore.render.json_lines import json_lines

        write_rows(table, json_lines, Workers(arguments["threads"]))
    else:
        from colstore.cli.preview import preview

        output.show(preview(table))
