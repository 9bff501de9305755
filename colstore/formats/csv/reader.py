"""Reads CSV: sniffs the header, infers types from the values, and parses blocks on all threads."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow.buffers import Vector
from colstore.arrow.rows import rows_only
from colstore.arrow.vectors import offsets_of
from colstore.errors import SchemaError
from colstore.formats.csv.inference import NO_EVIDENCE, Evidence, TypeInference
from colstore.formats.csv.options import (
    EMPTY_ROWS,
    FOOTER_LINES,
    HEADER_ROWS,
    SEPARATOR,
    parse_options,
)
from colstore.formats.csv.parsers import ColumnParser, is_date, is_text
from colstore.formats.csv.records import Column, Records, body, split_block
from colstore.formats.csv.sniffer import read_start, sniff
from colstore.formats.csv.strays import find_stray
from colstore.formats.description import Description
from colstore.formats.protocols import ReadOptions, ReadRequest, Split
from colstore.formats.text import casts
from colstore.formats.text.inferring import (
    Block,
    InferringReader,
    cut_blocks,
    misfit_error,
    wrong_guess,
)
from colstore.formats.text.plain import Measures
from colstore.io import Source
from colstore.kernels.text import csv_records
from colstore.threads import Workers
from colstore.types.conversion import convert_column
from colstore.types.storage import plain_type
from colstore.types.timestamps import Timestamps

TOTALS = re.compile(r'[\s",;|]*(grand )?totals?:?["\s]*[,;|\t]', re.IGNORECASE)

Result = TypeVar("Result")


class CsvReader(InferringReader[Records]):
    _checks = "quotes, fields and values"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(source, options)
        self._options = parse_options(options.properties)
        self._encoding = self._options.encoding
        declared = options.schema
        self._header = sniff(read_start(self._text(), self._options), self._options, declared)
        self._syntax, self._width = self._header.syntax, self._header.width
        limits.check("the number of columns", self._width, limits.COLUMNS)
        self._declared: dict[str, pa.DataType] = {}
        if declared is None:
            self._indexes = dict(zip(self._header.names(), itertools.count()))
        else:
            found = zip(declared.names, self._header.positions(declared.names), strict=True)
            self._indexes = {name: index for name, index in found if index is not None}
            self._declared = {name: check_flat(declared.field(name)) for name in self._indexes}
        self._evidence = {
            name: Evidence() if self._is_known(name) else NO_EVIDENCE for name in self._indexes
        }
        if declared is None or not all(column.only_text for column in self._evidence.values()):
            self._infer()
        self._chooser = self._type_inference()
        self._inferred = {name: self._choose(self._chooser, name) for name in self._indexes}
        self._parsers = {
            name: _in_unit(name, parser, options.timestamps)
            for name, parser in self._inferred.items()
        }
        self.schema = self._schema(declared)
        inferred = self._indexes if declared is None else ()
        self.valueless = frozenset(name for name in inferred if not self._evidence[name].any_value)

    @property
    def numbers(self) -> Mapping[tuple[str, ...], Measures]:
        inferred = self._indexes.keys() - self._declared.keys() - self.valueless
        found = {name: self._chooser.measures(name, self._evidence[name]) for name in inferred}
        return {(name,): measures for name, measures in found.items() if measures}

    def _is_known(self, name: str) -> bool:
        """Whether a column's type and spelling are both given, as beside our own files."""
        if (kind := self._declared.get(name)) is None:
            return False
        if is_date(kind):
            return bool(self._options.date_order or self._options.timestamp_formats)
        return is_text(kind) or kind == pa.bool_() or bool(self._options.decimal_mark)

    def _blocks(self, first: int, most: int) -> Iterator[Block]:
        preamble = self._header.preamble.encode()
        chunks = body(self._text(), len(preamble), self._options.footer_lines or 0)
        syntax, line = self._syntax, 1 + len(preamble.splitlines())
        return cut_blocks(
            chunks, lambda data: csv_records.last_record_end(data, *syntax), line, first, most
        )

    def _batches(self, block: Block) -> Iterator[Records]:
        return split_block(block, self._syntax, self._width, self._options)

    def _column(self, batch: Records, name: str) -> Column:
        return Column(batch.fields(self._indexes[name]), self._syntax, self._options.empty_is_null)

    def _observe(self, batch: Records, name: str) -> Evidence:
        column = self._column(batch, name)
        return self._evidence[name].observe(column, self._options.letter_booleans)

    def _infer(self) -> None:
        def observe(batch: Records) -> dict[str, Evidence]:
            names = [name for name in self._indexes if not self._evidence[name].only_text]
            return {name: self._observe(batch, name) for name in names}

        rows = 0
        for batch, found in self._refusing_totals(self._sample(observe), is_sample=True):
            for name, evidence in found.items():
                before = self._evidence[name]
                self._evidence[name] = before & evidence
                if self._evidence[name].only_text and not before.only_text:
                    self._note_strays(batch, name, before, rows)
            rows += batch.size

    def _note_strays(self, batch: Records, name: str, before: Evidence, rows: int) -> None:
        if name in self._declared or self._inference.notes is None:
            return
        if stray := find_stray(self._column(batch, name), before, rows):
            row, text, noun = stray
            self._inference.notes.add(
                f"{self._source.name}: column {name!r} is text, not {noun}, because of "
                f"{text[:40]!r} on line {batch.line(row):,}"
            )

    def _refusing_totals(
        self, results: Iterable[tuple[Records, Result]], is_sample: bool = False
    ) -> Iterator[tuple[Records, Result]]:
        rows, last = 0, None
        for batch, result in results:
            rows, last = rows + batch.size, batch if batch.size else last
            yield batch, result
        is_whole = not is_sample or self._sample_end is None
        if last is not None and rows > 1 and is_whole and self._options.footer_lines is None:
            row = last.data[last.bounds[0, -1] : last.bounds[-1, -1]][:200]
            if TOTALS.match(text := row.tobytes().decode(errors="ignore").rstrip("\r\n")):
                raise SchemaError(
                    f"line {last.line(-1):,} ({text[:40]!r}) looks like a row of totals; "
                    f"set {FOOTER_LINES} to 1 to skip it, or to 0 to read it as data"
                )

    def _type_inference(self) -> TypeInference:
        separator = chr(self._syntax.separator)
        return TypeInference(list(self._evidence.values()), separator, self._options)

    def _choose(self, chooser: TypeInference, name: str) -> ColumnParser:
        return chooser.parser(name, self._evidence[name], self._declared.get(name))

    def _has_types(self) -> bool:
        chooser = self._type_inference()
        try:
            for name in self._indexes:
                self._choose(chooser, name)
        except SchemaError:
            return False
        return True

    def _is_settled(self, needs_values: bool) -> bool:
        chooser = self._type_inference()
        return all(
            (column.any_value or not needs_values or name in self._declared)
            and chooser.settled_parser(name, column, self._declared.get(name))
            for name, column in self._evidence.items()
        )

    def adopt(self, kinds: Mapping[str, pa.DataType]) -> None:
        """Give columns the types that a table's other files call for."""
        for name, kind in kinds.items():
            own = self._parsers.get(name)
            if own is None or kind == own.type:
                continue
            if is_text(kind) or (name in self.valueless and not pa.types.is_nested(kind)):
                self._parsers[name] = ColumnParser(kind, "ymd" if is_date(kind) else ".")
            elif pa.types.is_date(own.type):
                self._parsers[name] = ColumnParser(kind, own.spelling)
            elif pa.types.is_float64(kind) or pa.types.is_decimal(kind):
                # Values beyond the sample are then checked against the wider type.
                evidence = self._evidence[name].beside(kind)
                parser = self._chooser.settled_parser(name, evidence, None)
                if parser is not None and parser.type == kind:
                    self._evidence[name] = evidence
                    self._parsers[name] = self._inferred[name] = parser
        self.schema = self._schema(self.schema)

    def _schema(self, declared: pa.Schema | None) -> pa.Schema:
        kinds = {name: parser.type for name, parser in self._parsers.items()}
        if declared is not None:
            typed = [field.with_type(kinds.get(field.name, field.type)) for field in declared]
            return pa.schema(typed, declared.metadata)
        # A separator at the end of every row makes no column.
        cells = self._header.cells or []
        for cell, name in zip(reversed(cells), list(reversed(kinds)), strict=False):
            if cell.strip() or kinds[name] != pa.null():
                break
            del kinds[name]
        return pa.schema(kinds)

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        left_out = self._indexes.keys() - self.schema.names

        def parse(batch: Records) -> pa.Table:
            self._source.stats.add(
                empty_rows_skipped=batch.empty_rows, malformed_values=batch.mended_rows
            )
            if batch.empty_rows and self._options.empty_rows is None:
                self._note_null_rows(batch)
            is_guessed = self._is_unseen(batch.block)
            for name in left_out if is_guessed else ():
                self._confirm(batch, name)
            if not len(request.fields):
                return rows_only(batch.size)
            columns = [
                self._values(batch, field, is_guessed)
                if field.name in self._indexes
                else pa.nulls(batch.size, field.type)
                for field in request.fields
            ]
            return pa.Table.from_arrays(columns, schema=request.fields)

        with closing(self._scan(parse, workers)) as results:
            for _, table in self._refusing_totals(results):
                yield table

    def _note_null_rows(self, batch: Records) -> None:
        """Excel pads a sheet with rows of separators, but other tools write a row of NULLs so."""
        row = re.escape(bytes([self._syntax.separator])) + b"{%d}" % (self._width - 1)
        notes = self._inference.notes
        if notes is not None and re.search(b"(?m)^%s\r?$" % row, batch.block.data.data):
            notes.add(
                f"{self._source.name}: rows of only separators were skipped; if they are rows of "
                f"NULLs, set {EMPTY_ROWS}=keep"
            )

    def _values(self, batch: Records, field: pa.Field, is_guessed: bool) -> pa.Array:
        name = field.name
        parser, column = self._parsers[name], self._column(batch, name)
        parsed = parser.parse_plain(column)
        if is_guessed and not is_text(parser.type):
            evidence, is_declared = self._evidence[name], name in self._declared
            if not (parsed and evidence.admits(self._inferred[name], parsed.measures, is_declared)):
                self._confirm(batch, name)
        if parser.type == pa.null():
            return pa.nulls(batch.size)
        try:
            if parsed:
                return convert_column(parsed.array, parser.type)
            return parser.cast(column.strings())
        except casts.MISFIT:
            return self._with_misfits(batch, field, column.strings())

    def _confirm(self, batch: Records, name: str) -> None:
        """Raise unless a column would have the same type had the sample included this batch."""
        evidence = self._evidence[name] & self._observe(batch, name)
        chosen = self._chooser.settled_parser(name, evidence, self._declared.get(name))
        if chosen != self._inferred[name]:
            raise wrong_guess(batch.block, name)

    def _with_misfits(self, batch: Records, field: pa.Field, texts: pa.Array) -> pa.Array:
        parser = self._parsers[field.name]
        if self._options.lenient:
            return casts.cast_leniently(parser.cast, texts, self._source.stats)
        row = next(casts.misfits(parser.cast, texts))
        place = f"line {batch.line(row):,}, column {field.name!r}: {str(texts[row])[:60]!r}"
        is_far = pa.types.is_timestamp(parser.type) and parser.type.unit == "ns"
        is_far = is_far and casts.fits(
            replace(parser, type=pa.timestamp("us")).cast, texts[row:][:1]
        )
        raise misfit_error(place, field, field.name, is_far)

    @property
    def dialect(self) -> Mapping[str, str]:
        has_header = self._header.cells is not None
        return {SEPARATOR: chr(self._syntax.separator), HEADER_ROWS: str(int(has_header))}

    @property
    def header_lines(self) -> int:
        """How many lines come before the rows."""
        return self._header.preamble.count("\n")

    def describe(self) -> Description:
        def measure(batch: Records) -> Vector:
            found = np.full((len(self.schema), 2), (0, batch.size))
            for index, name in enumerate(self.schema.names):
                if name in self._indexes:
                    texts = self._column(batch, name).strings()
                    found[index] = offsets_of(texts)[-1] + len(texts), texts.null_count
            return found

        details = {
            "separator": chr(self._syntax.separator),
            "encoding": self._options.encoding,
            "lines before the data": len(self._header.preamble.splitlines()),
        }
        return self._describe("csv", details, measure)


def check_flat(field: pa.Field) -> pa.DataType:
    kind = plain_type(field.type)
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        raise SchemaError(
            f"column {field.name!r}: CSV cannot hold {field.type}; "
            "leave it out, or use another format"
        )
    return field.type


def _in_unit(name: str, parser: ColumnParser, timestamps: Timestamps) -> ColumnParser:
    if not pa.types.is_timestamp(parser.type):
        return parser
    kind = pa.timestamp(timestamps.unit_for(name, parser.type.unit), parser.type.tz)
    return replace(parser, type=kind, is_loose=timestamps.floors)
