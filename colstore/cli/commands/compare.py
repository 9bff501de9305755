"""`colstore compare`."""

from dataclasses import replace
from typing import Any

import click
from click.core import ParameterSource

import colstore
from colstore.cli import options, output
from colstore.cli.progress import progress

_ONLY_LAYOUTS = (
    "formats",
    "codecs",
    "columns",
    "filters",
    "goal",
    "bandwidth",
    "full",
    "compat",
    "keep_order",
    "shows_all",
)


@click.command(short_help="Find how best to store a table, or to run a query.")
@options.sources("SRC...", required=False)
@options.list_option("--formats", help="[default: orc,parquet,textfile,sequencefile]")
@options.list_option("--codecs", help="Such as snappy,zstd:9.  [default: all of each format's]")
@click.option(
    "--goal",
    type=click.Choice(["size", "scan", "balanced"]),
    default="balanced",
    help="What to recommend for.  [default: balanced]",
)
@click.option("--columns", multiple=True, metavar="A,B", help="Time a scan of these; repeatable.")
@click.option(
    "--where",
    "filters",
    multiple=True,
    metavar="CONDITION",
    help="Time a scan of the rows that meet it; repeatable.",
)
@click.option(
    "--query",
    "queries",
    multiple=True,
    metavar="SQL",
    help="Time this SELECT, which calls SRC by any name; repeatable.",
)
@options.tables
@click.option("--bandwidth", metavar="RATE", help="Model slower storage, such as 100MB/s.")
@options.budget(help="Sample a large table so as to end in this time.  [default: 30]")
@click.option("--full", is_flag=True, help="Measure every layout on all the rows.")
@click.option("--keep-order", is_flag=True, help="Try no layout that sorts the rows.")
@click.option("--all", "shows_all", is_flag=True, help="Show every layout, not only the best ten.")
@options.compat
@options.pair_option(
    "--vary", metavar="KEY=A,B", help="Run --query under each value of a setting; repeatable."
)
@options.hiveconf
@options.opening
@options.timestamp_unit
@options.html
@options.as_json
@click.pass_context
def compare(
    context: click.Context,
    /,
    vary: dict[str, str],
    settings: dict[str, str],
    html: str | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Write SRC in many layouts, read each back, and recommend one. SRC is not changed.

    With --vary, run one query under each combination of settings instead.

    \b
    Examples:
      colstore compare flights.csv --goal size --html report.html
      colstore compare flights.orc --goal scan --where "dest = 'SFO'"
      colstore compare flights.orc --vary hive.map.aggr=true,false \\
        --query "SELECT dest, count(*) FROM flights GROUP BY dest"
    """
    if vary:
        _compare_settings(context, vary, settings, html, as_json, arguments)
        return
    if settings:
        context.fail("--hiveconf goes with --vary")
    if not arguments["source"]:
        context.fail("Missing argument 'SRC'.")
    arguments["columns"] = [options.split_names(text) for text in arguments["columns"]]
    if not all(arguments["columns"]):
        context.fail("--columns names nothing")
    arguments["compat"] = arguments["compat"] or "standard"
    shows_all = arguments.pop("shows_all")
    with progress("comparing") as meter:
        report = colstore.compare(progress=meter, **arguments)
    output.show_report(replace(report, shows_all=shows_all), as_json, html)


def _compare_settings(
    context: click.Context,
    vary: dict[str, str],
    settings: dict[str, str],
    html: str | None,
    as_json: bool,
    arguments: dict[str, Any],
) -> None:
    from colstore.advise.compare_settings import compare_settings

    for flag in context.command.params:
        if flag.name in _ONLY_LAYOUTS:
            if context.get_parameter_source(flag.name) != ParameterSource.DEFAULT:
                context.fail(f"{flag.opts[0]} does not go with --vary")
            del arguments[flag.name]
    if len(queries := arguments.pop("queries")) != 1:
        context.fail("--vary needs one --query")
    settings = options.with_threads(settings, arguments.pop("threads"))
    source = arguments.pop("source") or None
    with progress("comparing") as meter:
        report = compare_settings(
            queries[0], vary, source, settings=settings, progress=meter, **arguments
        )
    output.show_report(report, as_json, html)
    if not report.rows_agree:
        output.complain("the rows differ between the settings")
        context.exit(1)
