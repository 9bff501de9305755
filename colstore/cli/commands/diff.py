"""`colstore diff`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import colstore
from colstore.cli import options, output
from colstore.cli.progress import progress
from colstore.render.terminal import counted, paragraph

if TYPE_CHECKING:
    from colstore.table.tools.diff import Diff


@click.command(short_help="Compare the schemas and rows of two files or tables.")
@options.source("a")
@options.source("b")
@options.limit("-n", "--limit", help="How many differences to show.  [default: 10]")
@click.option("--unordered", is_flag=True, help="Ignore the order of the rows.")
@options.reading
@options.as_json
def diff(a: str, b: str, unordered: bool, as_json: bool, **arguments: Any) -> None:
    """Compare A with B, row by row and in order, whatever their formats.

    Exits with 1 if they differ.

    \b
    Examples:
      colstore diff flights.csv flights.parquet
      colstore diff flights.csv sorted.parquet --unordered
    """
    with progress("comparing"):
        found = colstore.diff(a, b, ordered=not unordered, **arguments)
    output.show_result(found.as_dict, _lines(found), as_json)
    if not found.equal:
        raise click.exceptions.Exit(1)


def _lines(found: "Diff") -> Iterator[str]:
    if found.equal:
        yield f"same: {counted(found.rows_a, 'row')}"
        return
    for difference in found.schema_differences:
        yield from paragraph(difference, "schema: ")
    if found.rows_a != found.rows_b:
        yield f"rows: {found.rows_a:,} in A, {found.rows_b:,} in B"
    if found.only_in_a or found.only_in_b:
        in_a = counted(found.only_in_a or 0, "row")
        yield f"values: {in_a} only in A, {found.only_in_b:,} only in B"
        for each in found.differences:
            side = "A" if each.a else "B"
            yield from paragraph(each.a or each.b, f"  {side} row {each.row:,}: ", "    ")
        return
    if found.differing_rows:
        yield f"values: different in {counted(found.differing_rows, 'row')}"
    for each in found.differences:
        yield ""
        yield from paragraph(f"row {each.row:,}, column {each.column}", indent="  ")
        yield from paragraph(each.a, "  A  ")
        yield from paragraph(each.b, "  B  ")
