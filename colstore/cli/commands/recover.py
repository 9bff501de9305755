"""`colstore recover`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import colstore
from colstore.cli import options, output
from colstore.cli.progress import progress
from colstore.render.terminal import counted, paragraph

if TYPE_CHECKING:
    from colstore.table.tools.recover import Loss, Recovery


@click.command(short_help="Save what is undamaged of a file or table.")
@click.argument("source", metavar="SRC")
@click.argument("path", metavar="DST")
@options.opening
@options.as_json
def recover(as_json: bool, **arguments: Any) -> None:
    """Copy every undamaged stripe, row group or file of SRC to DST, and list the rows lost.

    SRC is not changed, and DST must be new. Exits with 1 if any rows are lost.

    \b
    Example:
      colstore recover flights.orc saved.orc
    """
    with progress("recovering"):
        found = colstore.recover(**arguments)
    output.show_result(found.as_dict, _lines(found), as_json)
    if not found.ok:
        raise click.exceptions.Exit(1)


def _lines(found: "Recovery") -> Iterator[str]:
    lost = "an unknown number" if found.lost_rows is None else f"{found.lost_rows:,}"
    saved = f"{counted(found.rows, 'row')} saved" if found.files else "not written, no rows saved"
    yield from paragraph(f"{found.path}: {saved}, {lost if found.lost else 'none'} lost")
    for loss in found.lost:
        yield from paragraph(f"{loss.file}, {_rows(loss)}: {loss.reason}", f"  {'lost':<13}")
    for file in found.repaired:
        yield from paragraph(f"{file}: one byte of its footer", f"  {'repaired':<13}")
    for phrase in found.unchecked:
        yield from paragraph(phrase, f"  {'not checked':<13}")


def _rows(loss: "Loss") -> str:
    if loss.start is None:
        return "more rows"
    if loss.stop is None:
        return f"rows from {loss.start:,} on"
    return f"rows {loss.start:,} to {loss.stop - 1:,}"
