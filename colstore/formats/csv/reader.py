"""Reads a CSV file twice: once to settle every column's type, and once for the values."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.rows import rows_only
from colstore.codecs.hadoop import codec_of_file
from colstore.errors import ColstoreError, CorruptFileError, SchemaError, TimestampRangeError
from colstore.formats.csv.blocks import Block, cut_blocks
from colstore.formats.csv.columns import own_names, positions
from colstore.formats.csv.inference import Evidence, Judge
from colstore.formats.csv.layout import SAMPLE_BYTES, find_layout
from colstore.formats.csv.options import FOOTER_LINES, MALFORMED, parse_options
from colstore.formats.csv.readings import Reading, is_date, is_text
from colstore.formats.description import ColumnSummary, Description, Region, Verification
from colstore.formats.protocols import ReadOptions, ReadRequest, Split
from colstore.formats.text.encoding import as_utf8, decompressed, first_invalid_line, not_encoded_as
from colstore.io import Source
from colstore.threads import Workers
from colstore.types.hive import type_name
from colstore.types.storage import plain_type

TOTALS = re.compile(r'[\s",;|]*(grand )?totals?:?["\s]*[,;|\t]', re.IGNORECASE)


class CsvReader:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source = source
        self._options = parse_options(options.properties)
        declared = options.schema
        self._layout = find_layout(self._start(), self._options, declared)
        limits.check("the number of columns", self._layout.width, limits.COLUMNS)
        self.num_rows: int | None = None

        if declared is None:
            names = own_names(self._layout)
            fields = dict(zip(names, itertools.count()))
            kinds: dict[str, pa.DataType | None] = dict.fromkeys(names)
        else:
            found = zip(declared.names, positions(self._layout, declared.names), strict=True)
            fields = {name: index for name, index in found if index is not None}
            kinds = {name: check_flat(declared.field(name)) for name in fields}
        unsettled = [name for name, kind in kinds.items() if kind is None or not is_text(kind)]
        evidence = {name: Evidence() for name in fields}
        # With the spellings given, as beside our own files, there is nothing to find out.
        if declared is None or not (self._options.decimal_mark and self._options.date_order):
            self._survey({fields[name]: evidence[name] for name in unsettled})
        judge = Judge(list(evidence.values()), self._layout.separator, self._options)
        self._readings = {
            name: _in_unit(name, judge.reading(name, evidence[name], kinds[name]), options)
            for name in fields
        }
        self._fields = fields
        self.schema = self._schema(declared)
        inferred = fields if declared is None else ()
        self.valueless = frozenset(name for name in inferred if not evidence[name].any_value)

    def adopt(self, kinds: Mapping[str, pa.DataType]) -> None:
        """Give columns the types that a table's other files call for.

        Numbers stay as they are: widening them afterwards is checked, as parsing is not.
        """
        for name, kind in kinds.items():
            own = self._readings.get(name)
            if own is None or kind == own.type:
                continue
            if is_text(kind) or (name in self.valueless and not pa.types.is_nested(kind)):
                self._readings[name] = Reading(kind, "ymd" if is_date(kind) else ".")
            elif pa.types.is_date(own.type):
                self._readings[name] = Reading(kind, own.spelling)
        self.schema = self._schema(self.schema)

    def _content(self) -> Iterator[bytes]:
        return map(bytes, as_utf8(decompressed(self._source), self._options.encoding))

    def _start(self) -> str:
        start = b""
        for piece in self._content():
            start += piece
            if len(start) > SAMPLE_BYTES:
                break
        lines = start[:SAMPLE_BYTES].rpartition(b"\n")[0]
        if (line := first_invalid_line(buffers.view(lines))) is not None:
            raise CorruptFileError(f"line {line + 1:,} {not_encoded_as('utf-8')}")
        return start[:SAMPLE_BYTES].decode(errors="ignore")

    def _blocks(self) -> Iterator[Block]:
        return cut_blocks(self._content(), self._layout, self._options)

    def _survey(self, evidence: dict[int, Evidence]) -> None:
        def parse(block: Block) -> tuple[Block, dict[int, pa.Array]]:
            open_columns = [index for index, column in evidence.items() if not column.only_text]
            return block, dict(zip(open_columns, block.strings(open_columns), strict=True))

        self.num_rows, last = 0, None
        for block, columns in Workers().stream(parse, self._blocks()):
            self.num_rows += len(block.lines)
            last = block if len(block.lines) else last
            for index, strings in columns.items():
                evidence[index].add(strings)
        if last is not None and self.num_rows > 1 and self._options.footer_lines is None:
            final = last.text[-4096:-1].tobytes().rpartition(b"\n")[2].decode(errors="ignore")
            if TOTALS.match(final):
                raise SchemaError(
                    f"line {last.lines[-1]:,} ({final[:40]!r}) looks like a row of totals; "
                    f"set {FOOTER_LINES} to 1 to skip it, or to 0 to read it as data"
                )

    def _schema(self, declared: pa.Schema | None) -> pa.Schema:
        kinds = {name: reading.type for name, reading in self._readings.items()}
        if declared is not None:
            typed = [field.with_type(kinds.get(field.name, field.type)) for field in declared]
            return pa.schema(typed, declared.metadata)
        # A separator at the end of every row makes no column.
        for cell, name in zip(
            reversed(self._layout.header or []), list(reversed(kinds)), strict=False
        ):
            if cell.strip() or kinds[name] != pa.null():
                break
            del kinds[name]
        return pa.schema(kinds)

    def splits(self) -> Sequence[Split]:
        # A line end may be inside quotes, so a CSV file cannot be entered in the middle.
        return [Split(0, 0, self._source.size, self.num_rows)]

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        present = [name for name in request.fields.names if name in self._fields]
        indexes = sorted({self._fields[name] for name in present})

        def convert(block: Block) -> pa.Table:
            self._source.stats.add(
                empty_rows_skipped=block.empty_rows, malformed_values=block.mended_rows
            )
            if not len(request.fields):
                return rows_only(len(block.lines))
            strings = dict(zip(indexes, block.strings(indexes), strict=True))
            columns = [
                self._values(field, strings[self._fields[field.name]], block)
                if field.name in self._fields
                else pa.nulls(len(block.lines), field.type)
                for field in request.fields
            ]
            return pa.Table.from_arrays(columns, schema=request.fields)

        return workers.stream(convert, self._blocks())

    def _values(self, field: pa.Field, strings: pa.Array, block: Block) -> pa.Array:
        reading = self._readings[field.name]
        try:
            return reading.convert(strings)
        except (pa.ArrowInvalid, SchemaError):
            pass
        if self._options.lenient:
            distinct = strings.dictionary_encode()
            bad = np.zeros(len(distinct.dictionary), bool)
            bad[list(reading.misfits(distinct.dictionary))] = True
            kept = distinct.dictionary.take(pa.array(np.arange(len(bad)), mask=bad))
            kept = kept.take(distinct.indices)
            self._source.stats.add(malformed_values=kept.null_count - strings.null_count)
            return reading.convert(kept)
        row = next(reading.misfits(strings))
        place = f"line {block.lines[row]:,}, column {field.name!r}: {str(strings[row])[:60]!r}"
        if reading.type == pa.timestamp("ns") and Reading(
            pa.timestamp("us"), reading.spelling
        ).fits(strings[row:][:1]):
            raise TimestampRangeError(
                f'{place} is outside the range of nanoseconds; use timestamp_unit="us"', field.name
            )
        raise SchemaError(
            f"{place} is not a {type_name(field)}; mend it, change the schema, "
            f"or set {MALFORMED}=null"
        )

    def describe(self) -> Description:
        size, layout = self._source.size, self._layout
        rows, raw, nulls = 0, np.zeros(layout.width, np.int64), np.zeros(layout.width, np.int64)
        for block in self._blocks():
            columns = block.strings(range(layout.width))
            rows += len(block.lines)
            raw += [pc.sum(pc.binary_length(c), min_count=0).as_py() + len(c) for c in columns]
            nulls += [column.null_count for column in columns]
        # Rows are compressed together, so a column's stored bytes are its share of the text.
        stored = raw * min(size / max(raw.sum(), 1), 1)
        summaries = [
            ColumnSummary(name, type_name(self.schema.field(name)), ["TEXT"], int(stored[index]),
                          int(raw[index]), int(nulls[index]), None, None)
            for name, index in self._fields.items()
            if name in self.schema.names
        ]  # fmt: skip
        details = {
            "separator": layout.separator,
            "encoding": self._options.encoding,
            "lines before the data": len(layout.preamble.splitlines()),
        }
        compression = codec_of_file(self._source.name)
        return Description(
            "csv", compression, rows, size, details, summaries, [Region("rows", 0, size)]
        )

    def verify(self, workers: Workers) -> Verification:
        damage = []
        try:
            for _ in self.read(self.splits()[0], ReadRequest(self.schema), workers):
                pass
        except ColstoreError as error:
            damage.append(str(error))
        return Verification(["quotes, fields and values"], ["checksums (CSV has none)"], damage)


def check_flat(field: pa.Field) -> pa.DataType:
    kind = plain_type(field.type)
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        raise SchemaError(
            f"column {field.name!r}: CSV cannot hold {field.type}; "
            "leave it out, or use another format"
        )
    return field.type


def _in_unit(name: str, reading: Reading, options: ReadOptions) -> Reading:
    if not pa.types.is_timestamp(reading.type):
        return reading
    unit = options.timestamps.unit_for(name, reading.type.unit)
    return Reading(pa.timestamp(unit, reading.type.tz), reading.spelling, options.timestamps.floors)
