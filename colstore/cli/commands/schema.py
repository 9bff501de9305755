"""`colstore schema`."""

from typing import Any

import click

import colstore
from colstore.cli import options, output
from colstore.cli.progress import progress


@click.command(short_help="Show the columns and their types, or Hive DDL.")
@options.sources()
@click.option("--ddl", is_flag=True, help="Print a CREATE TABLE statement for Hive.")
@click.option("--name", help="The table's name in the DDL.  [default: from PATH]")
@options.reading
@options.as_json
def schema(ddl: bool, name: str | None, as_json: bool, **arguments: Any) -> None:
    """Show the columns of PATH, each with its type in Hive and in Arrow.

    \b
    Examples:
      colstore schema flights.orc
      colstore schema flights.orc --ddl --name flights
    """
    from colstore.cli import columns

    with progress("reading"), colstore.scan(**arguments, use_pandas_metadata=False) as scan:
        statement = columns.ddl(scan, arguments["source"], name) if ddl else None
    if as_json:
        output.show_json(columns.as_dict(scan) | ({"ddl": statement} if ddl else {}))
    else:
        output.show_text(statement or "\n".join(columns.lines(scan)))
