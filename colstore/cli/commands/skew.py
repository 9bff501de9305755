"""`colstore skew`."""

from typing import Any

import click

import colstore
from colstore.cli import options, output
from colstore.cli.progress import progress


@click.command(short_help="Find the heaviest keys, and their load on reducers.")
@options.sources()
@options.list_option("--key", "keys", required=True, help="The key's columns.")
@options.number_option("--reducers", default=8, help="[default: 8]")
@options.number_option("--top", default=10, help="How many keys to show.  [default: 10]")
@options.where
@options.opening
@options.timestamp_unit
@options.html
@options.as_json
def skew(html: str | None, as_json: bool, **arguments: Any) -> None:
    """Show the heaviest keys of PATH, the load on each reducer, and the setting that helps.

    \b
    Example:
      colstore skew flights.orc --key carrier --reducers 16
    """
    with progress("counting keys") as meter:
        report = colstore.skew(progress=meter, **arguments)
    output.show_report(report, as_json, html)
