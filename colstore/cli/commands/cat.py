"""`colstore cat`."""

import json
from typing import Any

import click

from colstore.cli import options, output
from colstore.cli.progress import progress


@click.command(short_help="Print rows as JSON Lines.")
@options.sources()
@options.reading
@click.option("--stats", is_flag=True, help="Show on standard error what was read and skipped.")
@click.option("--json", "as_json", is_flag=True, help="Show --stats as JSON too.")
def cat(stats: bool, as_json: bool, **arguments: Any) -> None:
    """Print the rows of PATH, one JSON object on each line.

    \b
    Example:
      colstore cat flights.orc --columns dest,air_time --where "month = 7" --stats
    """
    from colstore.cli.rows import print_scan, stats_lines

    with progress("reading", beside_output=True) as meter:
        cost = print_scan(meter, **arguments)
    if stats:
        output.remark(*([json.dumps(cost.as_dict())] if as_json else stats_lines(cost)))
