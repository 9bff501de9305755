"""`colstore compact`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import colstore
from colstore.cli import options, output
from colstore.cli.progress import progress
from colstore.errors import ColstoreError
from colstore.render.terminal import counted, duration, paragraph, size

if TYPE_CHECKING:
    from colstore.table.compaction.run import Compaction


@click.command(short_help="Merge a table's small files, in place.")
@click.argument("tables", nargs=-1, required=True, metavar="TABLE...")
@click.option(
    "--target-size",
    metavar="SIZE",
    help="The size to merge to. Files of half of it are left alone.  [default: 256MB]",
)
@options.where
@click.option(
    "--compression", metavar="CODEC[:LEVEL]", help="Also rewrite files that have another codec."
)
@click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@options.threads
@options.as_json
def compact(tables: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Merge the small files of each TABLE, within each partition and bucket.

    Each partition is verified and then committed by itself. --where picks partitions. A table that
    fails does not stop the others, and the exit status is then 1.

    \b
    Examples:
      colstore compact warehouse/sales.db/orders --dry-run
      colstore compact warehouse/sales.db/* --target-size 512MB
      colstore compact events --where "day < '2024-06-01'"
    """
    done = []
    for table in tables:
        try:
            with progress("compacting") as meter:
                done.append(colstore.compact(table, progress=meter, **arguments))
        except (ColstoreError, OSError) as error:
            output.complain(output.describe(error))
        else:
            output.show(() if as_json else _lines(done[-1]))
    if as_json:
        output.show_json({"tables": [each.as_dict() for each in done]})
    if len(done) < len(tables):
        raise click.exceptions.Exit(1)


def _lines(done: "Compaction") -> Iterator[str]:
    before = counted(done.files_before, "file")
    if not done.partitions:
        summary = f"nothing to do, {before}"
    elif done.dry_run:
        summary = f"{before} would become {done.files_after:,} or fewer; nothing was changed"
    else:
        summary = (
            f"{before} -> {done.files_after:,}, {size(done.bytes_before)} -> "
            f"{size(done.bytes_after)} in {duration(done.seconds)}, verified"
        )
    yield from paragraph(f"{done.path}: {summary}", indent="  ")
    for each in done.partitions if done.dry_run else ():
        plan = f"{counted(each.files_before, 'file')}, {size(each.bytes_before)}"
        yield from paragraph(f"{each.partition or '.'}: {plan} -> {each.files_after:,}", "  ")
