"""Finds each column's field by a group of the pattern. All else is as for Hive text."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore.arrow import buffers
from colstore.arrow.buffers import Mask, Vector
from colstore.arrow.vectors import from_buffers, mask_of
from colstore.errors import SchemaError, UnsupportedError, located
from colstore.expr.compute.patterns import Regex, compile_regex
from colstore.formats.description import Description
from colstore.formats.protocols import ReadOptions
from colstore.formats.regex import AS_FOR_TEXT, IGNORES_CASE, PATTERN
from colstore.formats.text import primitives
from colstore.formats.text.decode import Decoded, RowDecoder, RowError
from colstore.formats.text.dialect import MALFORMED, NULL_FORMAT, Dialect
from colstore.formats.text.encoding import not_encoded_as
from colstore.formats.text.fields import Fields, shown
from colstore.formats.text.reader import TextReader
from colstore.io import Source
from colstore.kernels.common import utf8
from colstore.kernels.text import strings
from colstore.options import boolean, option
from colstore.types.storage import hive_field

# There is no NULL marker, so it is set to what no line can hold.
_NO_MARKER = {NULL_FORMAT: "\n"}


class RegexReader(TextReader):
    def __init__(self, source: Source, options: ReadOptions) -> None:
        given = options.properties
        if PATTERN not in given:
            raise UnsupportedError(f"the format regex needs the property {PATTERN}")
        flags = "(?i)" if option(given, IGNORES_CASE, boolean, False) else ""
        with located(PATTERN):
            self._regex = compile_regex(flags + given[PATTERN], dot_all=True)
        self._decoder = partial(_GroupDecoder, self._regex)
        kept = {key: given[key] for key in AS_FOR_TEXT if key in given}
        super().__init__(source, replace(options, properties=kept | _NO_MARKER))
        if self._regex.groups != len(self.schema):
            raise SchemaError(
                f"{PATTERN} needs a group for each of the {len(self.schema):,} columns, and has "
                f"{self._regex.groups:,}; write any other group as (?:...)"
            )
        for field in self.schema:
            if pa.types.is_nested(field.type):
                raise SchemaError(f"column {field.name!r}: a group cannot hold {field.type}")

    def _guess_schema(self) -> pa.Schema:
        names = {number - 1: name for name, number in self._regex.names.items()}
        numbers = range(self._regex.groups)
        return pa.schema([(names.get(n, f"_col{n}"), pa.string()) for n in numbers])

    def describe(self) -> Description:
        found = super().describe()
        details = {key: found.details[key] for key in ("splits", "malformed values")}
        return replace(found, format="regex", details={"pattern": self._regex.source, **details})


class _GroupDecoder(RowDecoder):
    def __init__(
        self,
        regex: Regex,
        schema: pa.Schema,
        fields: pa.Schema,
        dialect: Dialect,
        floor_unit: str | None,
    ) -> None:
        super().__init__(schema, fields, dialect, floor_unit)
        self._regex = regex
        self._is_text = [hive_field(field).type in (pa.string(), pa.binary()) for field in schema]

    def decode(self, rows: Fields, columns: list[Fields] | None = None) -> Decoded:
        rows, lines, mended = self._lines(rows)
        columns, unmatched = self._groups(rows, lines)
        if unmatched.any() and not self.dialect.lenient:
            raise _bad_line(rows, unmatched, f"does not match {PATTERN}")
        table, malformed = super().decode(rows, columns)
        return Decoded(table, malformed + mended + int(unmatched.sum()))

    def column_bytes(self, rows: Fields) -> list[int]:
        columns, _ = self._groups(*self._lines(rows)[:2])
        return [strings.measure(column.starts, column.stops) for column in columns]

    def _lines(self, rows: Fields) -> tuple[Fields, pa.Array, int]:
        """The rows in valid UTF-8, the same as strings, and how many had to be mended."""
        offsets, data = primitives.parse([(rows, pa.string())], self.dialect)[0].parts
        if utf8.first_invalid(data, offsets) < 0:
            return rows, from_buffers(pa.string(), rows.size, None, offsets, data), 0
        cells, wrong = primitives.mend_utf8(primitives.Cells(data, offsets, primitives.NO_NULLS))
        if not self.dialect.lenient:
            raise _bad_line(rows, wrong, not_encoded_as(self.dialect.encoding))
        rows = Fields(cells.data, cells.offsets[:-1], cells.offsets[1:] + 1)
        return *self._lines(rows)[:2], int(wrong.sum())

    def _groups(self, rows: Fields, lines: pa.Array) -> tuple[list[Fields], Mask]:
        """Each column's fields, and which lines are neither matched nor blank."""
        engine = self._regex.engine_for(lines)
        find = _spans_by_re2 if isinstance(engine, str) else _spans_by_python
        spans, matched = find(lines, engine)  # type: ignore[arg-type]
        columns = []
        for (offsets, lengths), is_text in zip(spans, self._is_text, strict=True):
            starts = rows.starts + offsets
            if not is_text:  # Logs have a dash for a number that is not known.
                single = np.flatnonzero(lengths == 1)
                lengths[single[rows.data[starts[single]] == ord("-")]] = -1
            columns.append(Fields(rows.data, starts, starts + lengths + 1))
        return columns, ~matched & (rows.stops - rows.starts > 1)


def _spans_by_re2(lines: pa.Array, pattern: str) -> tuple[Vector, Mask]:
    """Each group's byte offsets, and its lengths: -1 where it took no part in a match."""
    found = pc.extract_regex_span(lines, rf"\A(?:{pattern})\z")
    spans = buffers.empty(found.type.num_fields * 2 * len(lines), np.int32)
    spans = spans.reshape(found.type.num_fields, 2, len(lines))
    for span, group in zip(spans, found.flatten(), strict=True):
        pairs = group.values.fill_null(0).to_numpy().reshape(-1, 2).T
        span[:] = np.where(mask_of(group.is_valid()), pairs, [[0], [-1]])
    return spans, mask_of(found.is_valid())


def _spans_by_python(lines: pa.Array, pattern: re.Pattern[str]) -> tuple[Vector, Mask]:
    spans = np.empty((pattern.groups, 2, len(lines)), np.int32)
    spans[:], matched = [[0], [-1]], np.zeros(len(lines), np.bool_)
    for row, line in enumerate(lines.to_pylist()):
        if match := pattern.fullmatch(line):
            matched[row] = True
            for group, text in enumerate(match.groups()):
                if text is not None:
                    before = line[: match.start(group + 1)]
                    spans[group, :, row] = len(before.encode()), len(text.encode())
    return spans, matched


def _bad_line(rows: Fields, wrong: Mask, problem: str) -> RowError:
    row = int(wrong.argmax())
    advice = f"mend it, or set {MALFORMED}=null to read as Hive does"
    return RowError(row, SchemaError(f"{shown(rows.text(row))} {problem}; {advice}"))
