"""Turns JSON values into Arrow arrays of a declared or inferred type, a column at a time."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import array_of, from_buffers, mask_of, validity
from colstore.errors import SchemaError, TypeGuessError
from colstore.expr.typing import is_bytes
from colstore.formats.jsonl import binary
from colstore.formats.jsonl.inference import Shape, observe
from colstore.formats.jsonl.tape import Members, Values
from colstore.formats.text import casts, dates
from colstore.formats.text.fields import shown
from colstore.formats.text.inferring import misfit_error, wrong_guess
from colstore.io import ScanStats
from colstore.kernels.text.json_columns import Kinds
from colstore.types.conversion import convert_column
from colstore.types.hive import char_type


@dataclass(frozen=True)
class Node:
    """A column, or a field inside one."""

    column: str
    path: str
    field: pa.Field
    guess: Shape | None = None
    """What a sample showed of it, where other values are still to be checked against that."""

    alias: str | None = None
    """Another key for it: Hive writes `_col0`, `_col1` and so on to a directory."""

    def child(self, suffix: str, field: pa.Field, guess: Shape | None = None) -> "Node":
        return Node(self.column, self.path + suffix, field, guess)


@dataclass(frozen=True)
class Decoder:
    """Threads may share it. Types are plain ones."""

    is_declared: bool
    """Then keys ignore case, as in Hive."""
    floors: bool
    timestamp_formats: tuple[str, ...]
    stats: ScanStats
    binary_spelling: str | None
    """Either base64 or hex, unless each batch must show which."""

    def columns(
        self, objects: Values, groups: Sequence[Members], nodes: Sequence[Node]
    ) -> list[pa.Array]:
        """One member of the objects for each node."""
        names = {node.field.name for node in nodes}
        exact: dict[str, list[Members]] = defaultdict(list)
        loose: dict[str | None, list[Members]] = defaultdict(list)
        for group in groups:
            if group.name in names:
                exact[group.name].append(group)
            elif self.is_declared:
                loose[group.name.lower()].append(group)
        arrays = []
        for node in nodes:
            name = node.field.name
            members = objects.spread(loose[node.alias] + loose[name.lower()] + exact[name])
            arrays.append(self._decode(members, node))
            _check_nulls(arrays[-1], node, objects)
        return arrays

    def _decode(self, values: Values, node: Node) -> pa.Array:
        kind = node.field.type
        if types.is_string(kind):
            bounded = char_type(node.field)
            return self._fit(values, node, *bounded) if bounded else values.strings()
        if node.guess is not None and values.kinds & ~node.guess.kinds:
            raise _wrong_guess(values, node)
        if types.is_struct(kind):
            return self._struct(self._only(values, node, Kinds.OBJECT), node)
        if types.is_map(kind):
            return self._map(values, node)
        if types.is_list(kind):
            lists = self._only(values, node, Kinds.ARRAY)
            offsets, items, _ = lists.items()
            item = node.child("[]", kind.value_field, node.guess and node.guess.items)
            children = [self._decode(items, item)]
            _check_nulls(children[0], item, lists, offsets)
            return from_buffers(
                kind, len(lists), validity(lists.valid()), offsets, children=children
            )
        if types.is_null(kind):
            return pa.nulls(len(self._only(values, node, 0)))
        return self._primitive(values, node)

    def _fit(self, values: Values, node: Node, kind: str, most: int) -> pa.Array:
        """A char's trailing spaces are no part of it."""
        texts = pc.ascii_rtrim(values.strings(), " ") if kind == "char" else values.strings()
        if not (too_long := mask_of(pc.greater(pc.utf8_length(texts), most))).any():
            return texts
        if not values.tape.lenient:
            raise _misfit(values, int(too_long.argmax()), node)
        self.stats.add(malformed_values=int(too_long.sum()))
        return pc.if_else(too_long, None, texts)

    def _only(self, values: Values, node: Node, kinds: int) -> Values:
        kept = values.only(kinds)
        if kept is not values:
            wrong = kept.kind_of != values.kind_of
            if not values.tape.lenient:
                raise _misfit(values, int(wrong.argmax()), node)
            self.stats.add(malformed_values=int(wrong.sum()))
        return kept

    def _struct(self, objects: Values, node: Node) -> pa.Array:
        kind, groups = node.field.type, list(objects.members())
        guessed = {} if node.guess is None else node.guess.fields
        if node.guess is not None and any(group.name not in guessed for group in groups):
            raise _wrong_guess(objects, node)
        members = [node.child(f".{field.name}", field, guessed.get(field.name)) for field in kind]
        children = self.columns(objects, groups, members)
        return from_buffers(kind, len(objects), validity(objects.valid()), children=children)

    def _map(self, values: Values, node: Node) -> pa.Array:
        kind = node.field.type
        key = node.child(" key", kind.key_field)
        if values.kinds == Kinds.ARRAY or types.is_nested(kind.key_type):  # Pairs of key and value.
            maps = self._only(values, node, Kinds.ARRAY)
            offsets, pairs, _ = maps.items()
            bounds, both, _ = pairs.only(Kinds.ARRAY).items()
            if (is_odd := np.diff(bounds) != 2).any():
                raise _misfit(pairs, int(is_odd.argmax()), node)
            key_values, items = (Values(maps.tape, both.tokens[n::2].copy()) for n in (0, 1))
            keys = self._decode(key_values, key)
        else:
            maps = self._only(values, node, Kinds.OBJECT)
            offsets, items, numbers = maps.items()
            keys = self._from_strings(maps.tape.keys.take(array_of(numbers)), key, items)
        _check_nulls(keys, key, maps, offsets)
        if node.guess is not None and node.guess.items is None and len(items):
            raise _wrong_guess(maps, node)
        item = node.child(" value", kind.item_field, node.guess and node.guess.items)
        children = [keys, self._decode(items, item)]
        _check_nulls(children[1], item, maps, offsets)
        entries = from_buffers(kind.field(0).type, len(items), None, children=children)
        return from_buffers(kind, len(maps), validity(maps.valid()), offsets, children=[entries])

    def _primitive(self, values: Values, node: Node) -> pa.Array:
        kind, guess = node.field.type, node.guess
        is_timestamp = types.is_timestamp(kind)
        parsed = None
        if not (is_timestamp and self.timestamp_formats):
            parsed = values.parse(kind, self.floors and is_timestamp)
        if guess is not None:
            found = Shape(values.kinds, parsed.measures) if parsed else observe(values, guess)
            if (guess | found).type != guess.type:
                raise _wrong_guess(values, node)
        if parsed:
            return parsed.array
        texts, decoder = values.strings(), self
        is_open = is_bytes(kind) and self.binary_spelling is None
        if is_open and binary.is_hexadecimal(texts, values, node.path):
            decoder = replace(self, binary_spelling="hex")
        return decoder._from_strings(texts, node, values)

    def _from_strings(self, texts: pa.Array, node: Node, values: Values) -> pa.Array:
        kind = node.field.type
        cast = functools.partial(self._cast, kind)
        try:
            return cast(texts)
        except casts.MISFIT:
            pass
        if values.tape.lenient:
            return casts.cast_leniently(cast, texts, self.stats)
        row = next(casts.misfits(cast, texts))
        is_far = types.is_timestamp(kind) and kind.unit == "ns"
        is_far = is_far and casts.fits(
            functools.partial(self._cast, pa.timestamp("us")), texts[row:][:1]
        )
        raise _misfit(values, row, node, texts[row].as_py().encode(), is_far)

    def _cast(self, kind: pa.DataType, texts: pa.Array) -> pa.Array:
        if is_bytes(kind):
            parse = binary.from_hexadecimal if self.binary_spelling == "hex" else binary.from_base64
            return convert_column(parse(texts), kind)
        if types.is_duration(kind):
            texts = pc.replace_substring_regex(texts, f"([0-9]){kind.unit}$", r"\1")
        elif types.is_date(kind):
            texts = dates.normalize(texts, "ymd")
        elif types.is_timestamp(kind):
            texts = dates.normalize(dates.apply_formats(texts, self.timestamp_formats), "ymd")
            texts = dates.floor(texts, kind.unit) if self.floors else texts
        return convert_column(casts.cast_strings(texts, kind), kind)


def _check_nulls(
    array: pa.Array, node: Node, parents: Values, offsets: Vector | None = None
) -> None:
    """Refuse a NULL that the schema forbids, among members or else among items at `offsets`."""
    if node.field.nullable or not array.null_count:
        return
    is_null = mask_of(array.is_null())
    if offsets is None:
        rows = np.flatnonzero(is_null & (parents.kind_of != 0))
    else:
        rows = np.searchsorted(offsets, np.flatnonzero(is_null), "right") - 1
    if len(rows):
        line = parents.line(int(rows[0]))
        raise SchemaError(f"line {line:,}, column {node.path!r} is NULL, which its schema forbids")


def _misfit(
    values: Values, index: int, node: Node, text: bytes | None = None, is_far: bool = False
) -> SchemaError:
    text = values.fields.text(index) if text is None else text
    place = f"line {values.line(index):,}, column {node.path!r}: {shown(text)}"
    return misfit_error(place, node.field, node.column, is_far)


def _wrong_guess(values: Values, node: Node) -> TypeGuessError:
    return wrong_guess(values.tape.block, node.path)
