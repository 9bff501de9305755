"""`colstore audit`."""

from typing import Any

import click

import colstore
from colstore.cli import options, output
from colstore.cli.progress import progress


@click.command(short_help="Find where a warehouse's space goes, and what to run.")
@click.argument("folder")
@options.budget(help="The time for sampling, over all the tables.  [default: 30]")
@options.threads
@options.html
@options.as_json
def audit(html: str | None, as_json: bool, **arguments: Any) -> None:
    """List the tables under FOLDER, what is wrong with each, and the command that mends it.

    Nothing is changed. The largest saving comes first.

    \b
    Example:
      colstore audit /data/warehouse --html audit.html
    """
    with progress("listing") as meter:
        report = colstore.audit(progress=meter, **arguments)
    output.show_report(report, as_json, html)
