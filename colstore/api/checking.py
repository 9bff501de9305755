"""`inspect`, `verify` and `diff`."""

from contextlib import closing
from typing import Any

from colstore.api.arguments import Columns, Filters, Properties, Schema, names_of
from colstore.formats.protocols import FormatName
from colstore.io.streams import spooled
from colstore.sql.origin import Origin, bind, declared_for
from colstore.table.metadata.listing import Sources
from colstore.table.read.restart import with_timestamp_restart
from colstore.table.read.scan import Scan
from colstore.table.tools.diff import Diff, diff_tables
from colstore.table.tools.inspect import Inspection
from colstore.table.tools.inspect import inspect as describe
from colstore.table.tools.verify import VerifyReport
from colstore.table.tools.verify import verify as check
from colstore.threads import Workers
from colstore.types.timestamps import Timestamps, TimestampUnit


def inspect(
    path: Sources,
    *,
    schema: Schema = None,
    format: FormatName | None = None,
    properties: Properties = None,
    filesystem: Any = None,
    threads: int | None = None,
) -> Inspection:
    """What takes the space in a file or table: its columns, and each file's regions."""
    origin = Origin(spooled(path), schema, format, properties, filesystem=filesystem)
    with closing(origin.open_on(Workers(threads))) as dataset:
        return describe(dataset)


def verify(
    path: Sources,
    *,
    schema: Schema = None,
    format: FormatName | None = None,
    properties: Properties = None,
    filesystem: Any = None,
    threads: int | None = None,
) -> VerifyReport:
    """Check a file or table: checksums, structure, and statistics against the data.

    Damage is reported, not raised: see the result's `ok`, `damage` and `unchecked`.
    """
    options = {"format": format, "properties": properties, "filesystem": filesystem}
    return check(spooled(path), Workers(threads), **declared_for(schema, path), **options)


def diff(
    a: Sources,
    b: Sources,
    *,
    columns: Columns = None,
    filters: Filters = None,
    schema: Schema = None,
    format: FormatName | None = None,
    properties: Properties = None,
    timestamp_unit: TimestampUnit | None = None,
    limit: int = 10,
    ordered: bool = True,
    filesystem: Any = None,
    threads: int | None = None,
) -> Diff:
    """Compare two tables' schemas and their rows in order, and keep the first `limit` differences.

    The read options apply to both. With `ordered=False` the rows are compared as multisets.
    """
    a, b = spooled([a, b])

    def run(timestamps: Timestamps) -> Diff:
        options = schema, format, properties, timestamps, filesystem
        sides = (Origin(side, *options).open_on(Workers(threads)) for side in (a, b))
        x, y = (
            Scan(side, names_of(columns), bind(filters, side), None, Workers(threads))
            for side in sides
        )
        if not ordered:
            from colstore.table.tools.multiset import diff_unordered

            return diff_unordered(x.schema, x.tables, y.schema, y.tables, limit, Workers(threads))
        with closing(x.tables()) as first, closing(y.tables()) as second:
            return diff_tables(x.schema, first, y.schema, second, limit, Workers(threads))

    return with_timestamp_restart(run, timestamp_unit)
