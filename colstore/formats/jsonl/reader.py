"""Reads JSON Lines, or one JSON array of objects: infers a schema, and parses in parallel."""

import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import closing

import numpy as np
import pyarrow as pa

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.rows import rows_only
from colstore.errors import CorruptFileError, SchemaError, located
from colstore.formats.description import Description
from colstore.formats.jsonl import binary
from colstore.formats.jsonl.decode import Decoder, Node
from colstore.formats.jsonl.inference import Shape, merge_fields, observe_fields
from colstore.formats.jsonl.tape import Framing, Records, Tape, Values
from colstore.formats.protocols import ReadOptions, ReadRequest, Split
from colstore.formats.text.dialect import is_lenient, timestamp_formats
from colstore.formats.text.encoding import ENCODING, decode_start, encoding_name
from colstore.formats.text.inferring import (
    BATCH_VALUES,
    Block,
    InferringReader,
    cut_blocks,
    wrong_guess,
)
from colstore.io import Source
from colstore.kernels.text import csv_records, json_tape, strings
from colstore.options import choice, option
from colstore.threads import Workers
from colstore.types.conversion import convert_column
from colstore.types.storage import children, plain_field, plain_type
from colstore.types.timestamps import in_unit

# A first line that leaves its object open.
_OPEN_LINE = re.compile(rb"\s*\{([^\r\n]*[{\[,:])?[ \t]*[\r\n]\s*[^\s{]")


class JsonReader(InferringReader[Records]):
    _checks = "the JSON, and every value against its column's type"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(source, options)
        self._encoding = encoding_name(options.properties.get(ENCODING, "utf-8"))
        self._lenient = is_lenient(options.properties)
        self._framing = self._find_framing()
        self._shapes: dict[str, Shape] = {}
        timestamps, is_declared = options.timestamps, options.schema is not None
        self._unit = timestamps.unit
        if options.schema is None:
            for _, found in self._sample(self._observe):
                self._shapes = merge_fields(self._shapes, found)
                limits.check("the number of columns", len(self._shapes), limits.COLUMNS)
            self.schema = pa.schema({n: self._type_of(s) for n, s in self._shapes.items()})
        else:
            self.schema = timestamps.apply(check_types(options.schema))
        self.dialect: dict[str, str] = {}
        self.valueless = frozenset(name for name, shape in self._shapes.items() if not shape.kinds)
        self._width = sum(_width(plain_type(kind)) for kind in self.schema.types) + 1
        formats = timestamp_formats(options.properties) if is_declared else ()
        spelling = option(options.properties, binary.SPELLING, choice("base64", "hex"), None)
        self._decoder = Decoder(is_declared, timestamps.floors, formats, source.stats, spelling)

    @property
    def numbers(self) -> Mapping[tuple[str, ...], Shape]:
        return dict(pair for name, shape in self._shapes.items() for pair in shape.numbers((name,)))

    def _type_of(self, shape: Shape) -> pa.DataType:
        return in_unit(shape.type, self._unit) if self._unit else shape.type

    def _find_framing(self) -> Framing:
        start = next((bytes(chunk) for chunk in self._text() if bytes(chunk).strip()), b"")
        decode_start(start[:200])
        if start.lstrip().startswith(b"["):
            return Framing.ARRAY
        return Framing.CONCATENATED if _OPEN_LINE.match(start) else Framing.LINES

    @property
    def is_enclosed(self) -> bool:
        """Whether brackets surround the rows, so that no more can follow them."""
        return self._framing == Framing.ARRAY

    def _blocks(self, first: int, most: int) -> Iterator[Block]:
        if self._framing == Framing.LINES:
            return cut_blocks(self._text(), _last_line_end, 1, first, most)
        blocks = cut_blocks(self._text(), json_tape.last_object_end, 1, first, most)
        blocks = (
            block._replace(data=buffers.joined([block.data, buffers.view(b"\n")]))
            for block in blocks
        )
        return _without_brackets(blocks) if self._framing == Framing.ARRAY else blocks

    def _batches(self, block: Block) -> Iterator[Records]:
        tape = Tape(block, self._framing, self._lenient)
        step = BATCH_VALUES // self._width + 1
        for start in range(0, max(len(tape.rows), 1), step):
            rows = Values(tape, tape.rows[start : start + step])
            yield Records(block, rows, start + step >= len(tape.rows))

    def _observe(self, batch: Records) -> dict[str, Shape]:
        return observe_fields(batch.rows, list(batch.rows.members()), self._shapes)

    def _has_types(self) -> bool:
        return all(_has_path(self._shapes, column.lower()) for column in self._inference.columns)

    def _is_settled(self, needs_values: bool) -> bool:
        has_gaps = any(shape.has_gaps for shape in self._shapes.values())
        return self._has_types() and not (needs_values and has_gaps)

    def adopt(self, kinds: Mapping[str, pa.DataType]) -> None:
        """Give columns the types that a table's other files call for, where no conversion would."""
        for index, field in enumerate(self.schema):
            kind = kinds.get(field.name, field.type)
            if kind == pa.string() or pa.types.is_date(field.type):
                self.schema = self.schema.set(index, field.with_type(kind))
            elif kind != field.type and (own := self._shapes.get(field.name)):
                # Values beyond the sample are then checked against the wider type.
                self._shapes[field.name] = shape = own.beside(kind)
                if shape.type != own.type:
                    self.schema = self.schema.set(index, field.with_type(self._type_of(shape)))

    def read(self, split: Split, request: ReadRequest, workers: Workers) -> Iterator[pa.Table]:
        fields = [plain_field(field) for field in request.fields]
        names, taken = self.schema.names, {name.lower() for name in self.schema.names}
        aliases = {name: f"_col{n}" for n, name in enumerate(names) if f"_col{n}" not in taken}
        seen = [Node(f.name, f.name, f, alias=aliases.get(f.name)) for f in fields]
        unseen = [Node(f.name, f.name, f, self._shapes.get(f.name)) for f in fields]

        def decode(batch: Records) -> pa.Table:
            if batch.ends_block:
                self._source.stats.add(malformed_values=batch.rows.tape.bad_lines)
            groups, is_guessed = list(batch.rows.members()), self._is_unseen(batch.block)
            for group in groups if is_guessed else ():
                if group.name not in self._shapes:
                    raise wrong_guess(batch.block, group.name)
            if not fields:
                return rows_only(batch.size)
            arrays = self._decoder.columns(batch.rows, groups, unseen if is_guessed else seen)
            for index, field in enumerate(request.fields):
                with located(f"column {field.name!r}"):
                    arrays[index] = convert_column(arrays[index], field.type)
            return pa.Table.from_arrays(arrays, schema=request.fields)

        with closing(self._scan(decode, workers)) as results:
            for _, table in results:
                yield table

    def describe(self) -> Description:
        def measure(batch: Records) -> Vector:
            found = np.full((len(self.schema), 2), (0, batch.size))
            for name, tokens, _ in batch.rows.members():
                if (index := places.get(name, places.get(name.lower()))) is not None:
                    values = Values(batch.rows.tape, tokens)
                    found[index] += (
                        strings.measure(*values.fields[1:]),
                        -np.count_nonzero(values.kind_of),
                    )
            return found

        places = {name.lower(): index for index, name in enumerate(self.schema.names)}
        places |= zip(self.schema.names, itertools.count())
        details = {"framing": self._framing.name.lower(), "encoding": self._encoding}
        return self._describe("json", details, measure)


def check_types(schema: pa.Schema) -> pa.Schema:
    for field in schema:
        kinds = [plain_type(field.type)]
        for kind in kinds:
            if pa.types.is_union(kind) or pa.types.is_interval(kind):
                raise SchemaError(
                    f"column {field.name!r}: JSON cannot hold {kind}; "
                    "leave it out, or use another format"
                )
            kinds += [child.type for child in children(kind)]
    return schema


def _width(kind: pa.DataType) -> int:
    """The number of values that a row has for a column even if its text leaves them out."""
    return 1 + (sum(_width(field.type) for field in kind) if pa.types.is_struct(kind) else 0)


def _has_path(shapes: Mapping[str, Shape], path: str) -> bool:
    return any(
        path == name.lower()
        or (
            path.startswith(f"{name.lower()}.")
            and _has_path((shape.items or shape).fields, path[len(name) + 1 :])
        )
        for name, shape in shapes.items()
    )


def _last_line_end(data: Vector) -> int:
    return csv_records.last_record_end(data, ord("\n"), -1, -1, False)


def _without_brackets(blocks: Iterator[Block]) -> Iterator[Block]:
    """Blank out the brackets of the array that is the whole file."""
    for number, block in enumerate(blocks):
        if not number:
            block.data[(block.data == ord("[")).argmax()] = ord(" ")
        if block.is_last:
            text = block.data.tobytes().rstrip()
            if text.endswith(b"]"):
                block.data[len(text) - 1] = ord(" ")
                yield block
                return
        yield block
    raise CorruptFileError("the JSON array never closes; the file is cut short")
