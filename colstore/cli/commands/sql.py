"""`colstore sql`."""

import sys
from typing import BinaryIO

import click

import colstore
from colstore.cli import options
from colstore.cli.cluster import client_of


@click.command(short_help="Run HiveQL.")
@click.option(
    "-e", "--execute", "texts", multiple=True, metavar="TEXT", help="Run these statements."
)
@click.option("-f", "--file", type=click.File("rb"), help="Run this script; - is standard input.")
@click.option(
    "-i", "--init", "inits", type=click.File("rb"), multiple=True, help="Run this script first."
)
@click.option("--database", metavar="NAME", help="Start in this database, as after USE.")
@click.option("--warehouse", metavar="DIR", help="A folder of tables.  [default: a temporary one]")
@options.tables
@options.hiveconf
@options.pair_option("--hivevar", "-hivevar", "--define", "-d", "variables", help="Define ${KEY}.")
@options.opening
@options.timestamp_unit
@options.scheduler
@click.option("--json", "as_json", is_flag=True, help="Print rows as JSON Lines.")
@click.option("--stats", is_flag=True, help="Show each statement's counters on standard error.")
def sql(
    texts: tuple[str, ...],
    file: BinaryIO | None,
    inits: tuple[BinaryIO, ...],
    database: str | None,
    warehouse: str | None,
    tables: dict[str, str],
    settings: dict[str, str],
    variables: dict[str, str],
    threads: int | None,
    scheduler: str | None,
    as_json: bool,
    stats: bool,
    **reading: object,
) -> None:
    """Run HiveQL from -e, from -f, from standard input, or at a prompt.

    Rows are a table on a terminal, and tab-separated elsewhere. --schema, --format and --property
    apply to each --table.

    \b
    Examples:
      colstore sql --table f=flights.orc -e "SELECT count(*) FROM f"
      colstore sql --warehouse tables --hiveconf hive.map.aggr=false -f report.sql
    """
    from colstore.cli.statements import Printer, read_script

    if texts and file:
        raise click.UsageError("give -e or -f, not both")
    with client_of(scheduler) as client, colstore.connect(warehouse, client=client) as session:
        for key, value in options.with_threads(settings, threads).items():
            session.set(key, value)
        for key, value in variables.items():
            session.set(f"hivevar:{key}", value)
        for name, path in tables.items():
            session.register(name, path, **{key: value for key, value in reading.items() if value})
        printer = Printer(session, as_json, stats)
        if database is not None:
            session.sql(f"USE `{database.replace('`', '``')}`")
        for init in inits:
            printer.run(read_script(init))
        if texts or file or not sys.stdin.isatty():
            for script in texts or [read_script(file or sys.stdin.buffer)]:
                printer.run(script)
            printer.finish()
        else:
            from colstore.cli.prompt import converse

            converse(printer)
