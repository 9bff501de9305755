"""`colstore verify`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import colstore
from colstore.cli import options, output
from colstore.cli.progress import progress
from colstore.render.terminal import counted, paragraph

if TYPE_CHECKING:
    from colstore.table.tools.verify import VerifyReport


@click.command(short_help="Check every byte of a file or table.")
@options.source("path")
@options.opening
@options.as_json
def verify(path: str, as_json: bool, **arguments: Any) -> None:
    """Check PATH's checksums, its structure, and its statistics against its data.

    Exits with 1 if anything is damaged.

    \b
    Example:
      colstore verify warehouse/flights
    """
    with progress("verifying"):
        report = colstore.verify(path, **arguments)
    output.show_result(report.as_dict, _lines(report), as_json)
    if not report.ok:
        output.complain(report.damage[0])
        raise click.exceptions.Exit(1)


def _lines(report: "VerifyReport") -> Iterator[str]:
    damaged = sum(bool(file.damage) for file in report.files)
    files = counted(len(report.files), "file")
    verdict = f"ok, {files}" if report.ok else f"DAMAGED, {damaged:,} of {files}"
    yield from paragraph(f"{report.path}: {verdict}", indent="  ")
    for label, phrases in (
        ("checked", [phrase for file in report.files for phrase in file.checked]),
        ("not checked", report.unchecked),
        ("damage", report.damage),
    ):
        for phrase in dict.fromkeys(phrases):
            yield from paragraph(phrase, f"  {label:<13}")
