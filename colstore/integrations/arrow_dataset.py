"""A scan as a `pyarrow.dataset.Dataset`, into which DuckDB and pyarrow push columns and filters."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyarrow import fs

from colstore.errors import ColstoreError
from colstore.integrations.arrow_expressions import ArrowExpression
from colstore.integrations.protocols import PushdownSource

_NOT_GIVEN: Any = object()


class ScanDataset(ds.FileSystemDataset):  # type: ignore[misc]
    """Every method that takes `columns` or `filter` goes through `scanner`.

    pyarrow's C++ code (joins, sorts, unions) cannot call that. It sees one virtual Arrow file,
    which is made of all the rows when it is opened.
    """

    def __init__(self, source: PushdownSource, filter: pc.Expression | None = None) -> None:
        self._source, self._filter = source, filter
        format, files = ds.IpcFileFormat(), fs.PyFileSystem(_VirtualFile(source, filter))
        super().__init__([format.make_fragment("scan", files)], source.schema, format, files)

    def __reduce__(self) -> tuple[Any, ...]:
        return ScanDataset, (self._source, self._filter)

    def __repr__(self) -> str:
        return f"<pyarrow dataset of {self._source!r}>"

    def filter(self, expression: pc.Expression) -> "ScanDataset":
        return ScanDataset(self._source, _both(self._filter, expression))

    def scanner(self, columns: Any = None, filter: Any = _NOT_GIVEN, **options: Any) -> Any:
        """DuckDB always gives a `filter`. `write_dataset` gives none, and needs a true Scanner."""
        if filter is _NOT_GIVEN:
            return _Scanner(self._source, columns, self._filter, options).native()
        return _Scanner(self._source, columns, _both(self._filter, filter), options)

    def count_rows(self, filter: Any = None, **options: Any) -> Any:
        return self.scanner([], filter, **options).count_rows()


def _both(first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else first & second


class _Scanner:
    """Stands in for `pyarrow.dataset.Scanner`, which would read all the rows ahead of a consumer.

    pyarrow filters and projects each batch that our pruning leaves, so the rows are its own.
    """

    def __init__(
        self, source: PushdownSource, columns: Any, filter: Any, options: Mapping[str, Any]
    ) -> None:
        schema, self._hint = source.schema, None
        needed = _needed_columns(schema, columns)
        if filter is not None:
            if (parsed := _parsed(filter, schema)) is None:
                needed = set(schema.names)
            else:
                needed, self._hint = needed | parsed.columns, parsed.hint()
        self._source, self._is_filtered = source, filter is not None
        self._read = pa.schema([field for field in schema if field.name in needed], schema.metadata)
        self._options = {**options, "columns": columns, "filter": filter}
        self.projected_schema: pa.Schema = self._over([]).projected_schema

    def _over(self, batches: list[pa.RecordBatch]) -> ds.Scanner:
        return ds.InMemoryDataset(batches, self._read).scanner(**self._options)

    def _unfiltered(self, limit: int | None = None) -> Iterator[pa.RecordBatch]:
        with closing(self._source.pushed_down(self._read.names, self._hint, limit)) as tables:
            for table in tables:
                yield from table.to_batches()

    def native(self) -> ds.Scanner:
        """pyarrow's own, which can be run once."""
        return ds.Scanner.from_batches(self._unfiltered(), schema=self._read, **self._options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.native(), name)

    def to_batches(self, limit: int | None = None) -> Iterator[pa.RecordBatch]:
        for batch in self._unfiltered(limit):
            yield from self._over([batch]).to_table().to_batches()

    def to_reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.projected_schema, self.to_batches())

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def to_table(self) -> pa.Table:
        return pa.Table.from_batches(self.to_batches(), self.projected_schema)

    def count_rows(self) -> int:
        return sum(self._over([batch]).count_rows() for batch in self._unfiltered())

    def head(self, num_rows: int) -> pa.Table:
        found, count = [], 0
        for batch in self.to_batches(None if self._is_filtered else num_rows):
            found.append(batch)
            if (count := count + batch.num_rows) >= num_rows:
                break
        return pa.Table.from_batches(found, self.projected_schema).slice(0, min(count, num_rows))


def _needed_columns(schema: pa.Schema, columns: Any) -> set[str]:
    """`columns` is a list of names, or a dict of expressions."""
    if isinstance(columns, Mapping):
        parsed = [_parsed(expression, schema) for expression in columns.values()]
        if None not in parsed:
            return {name for each in parsed if each for name in each.columns}
    elif isinstance(columns, list) and set(columns) <= set(schema.names):
        return set(columns)
    return set(schema.names)


def _parsed(expression: Any, schema: pa.Schema) -> ArrowExpression | None:
    try:
        return (
            ArrowExpression(expression, schema) if isinstance(expression, pc.Expression) else None
        )
    except ColstoreError:
        return None


class _VirtualFile(fs.FSSpecHandler):  # type: ignore[misc]
    """A filesystem of which only `open_input_file` is called."""

    def __init__(self, source: PushdownSource, filter: pc.Expression | None) -> None:
        super().__init__(source)
        self._source, self._filter = source, filter

    def get_type_name(self) -> str:
        return "colstore"

    def open_input_file(self, path: str) -> pa.BufferReader:
        table = _Scanner(self._source, None, self._filter, {}).to_table()
        file = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(unify_dictionaries=True)
        with pa.ipc.new_file(file, table.schema, options=options) as writer:
            writer.write_table(table)
        return pa.BufferReader(file.getvalue())
