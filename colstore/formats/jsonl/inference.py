"""Schema inference for JSON: the shape of the values at each path, merged over all rows."""

import functools
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa

from colstore import limits
from colstore.formats.jsonl.tape import Members, Values
from colstore.formats.text.plain import Measures
from colstore.kernels.text.json_columns import Kinds
from colstore.types.storage import children

# An object with more keys than this has data for keys, and is a map.
_MOST_FIELDS = 1000


@dataclass(frozen=True)
class Shape:
    """What the values at one path have been. `|` joins two sets of values."""

    kinds: int = 0
    measures: Measures | None = field(default_factory=Measures)
    """Of numbers, or of strings that are dates. None where only text can hold them."""
    fields: Mapping[str, "Shape"] = field(default_factory=dict)
    items: "Shape | None" = None
    """Of arrays, or of objects that are maps."""

    @property
    def only_text(self) -> bool:
        return self.measures is None or self.kinds.bit_count() > 1

    def __or__(self, other: "Shape") -> "Shape":
        kinds = self.kinds | other.kinds
        if self.measures is None or other.measures is None or kinds.bit_count() > 1:
            return Shape(kinds, None)
        fields = merge_fields(self.fields, other.fields)
        items = [shape.items for shape in (self, other) if shape.items is not None]
        if items or len(fields) > _MOST_FIELDS:
            return Shape(kinds, items=functools.reduce(operator.or_, [*items, *fields.values()]))
        return Shape(kinds, self.measures | other.measures, fields)

    @functools.cached_property
    def type(self) -> pa.DataType:
        if not self.kinds:
            return pa.null()
        if self.measures is None or self.only_text:
            return pa.string()
        if self.kinds == Kinds.BOOLEAN:
            return pa.bool_()
        if self.kinds == Kinds.NUMBER:
            return _number_type(self.measures) or pa.string()
        if self.kinds == Kinds.STRING:
            return next(iter(self.measures.moment_types()), pa.string())
        if self.fields:
            return pa.struct([(name, shape.type) for name, shape in self.fields.items()])
        if self.items is None:  # No file format holds a struct with no fields.
            return pa.map_(pa.string(), pa.string())
        item = self.items.type
        return pa.list_(item) if self.kinds == Kinds.ARRAY else pa.map_(pa.string(), item)

    @property
    def has_gaps(self) -> bool:
        """Whether some path has had nothing but nulls."""
        inner = [*self.fields.values(), *([self.items] if self.items else [])]
        return not self.kinds or any(shape.has_gaps for shape in inner)

    def number_type(self) -> pa.DataType | None:
        return self.measures and _number_type(self.measures)

    def numbers(self, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], "Shape"]]:
        """Each path at or below this one that has only numbers. Items have an empty name."""
        if self.kinds == Kinds.NUMBER:
            yield path, self
        for name, shape in [*self.fields.items(), *([("", self.items)] if self.items else [])]:
            yield from shape.numbers((*path, name))

    def beside(self, kind: pa.DataType) -> "Shape":
        """With the numbers of other files, which gave their table this type here."""
        if self.measures is None:
            return self
        if self.kinds == Kinds.NUMBER:
            if pa.types.is_string(kind):
                return Shape(self.kinds, None)
            if pa.types.is_decimal(kind):
                theirs = Measures(fraction=kind.scale, beyond_int64=True, rounded=True)
            else:
                theirs = Measures(floating=pa.types.is_floating(kind))
            return Shape(self.kinds, self.measures | theirs)
        if self.items and (pa.types.is_list(kind) or pa.types.is_map(kind)):
            return replace(self, items=self.items.beside(children(kind)[-1].type))
        if not pa.types.is_struct(kind):
            return self
        members = {member.name.lower(): member.type for member in kind}
        fields = {n: s.beside(members.get(n.lower(), s.type)) for n, s in self.fields.items()}
        return replace(self, fields=fields)


NO_SHAPE = Shape()


def merge_fields(one: Mapping[str, Shape], other: Mapping[str, Shape]) -> dict[str, Shape]:
    merged = dict(one)
    for name, shape in other.items():
        merged[name] = merged[name] | shape if name in merged else shape
    return merged


def _number_type(measures: Measures) -> pa.DataType | None:
    """The narrowest type that keeps every digit."""
    if measures.fraction or measures.floating:
        return measures.decimal_type() if measures.rounded else pa.float64()
    return measures.decimal_type() if measures.beyond_int64 else pa.int64()


def observe(values: Values, known: Shape = NO_SHAPE) -> Shape:
    """The shape of some values, or as much of it as could change the `known` one."""
    kinds = values.kinds
    if not kinds or kinds == Kinds.BOOLEAN:
        return Shape(kinds)
    if known.only_text or (kinds | known.kinds).bit_count() > 1:
        return Shape(kinds, None)
    if kinds == Kinds.NUMBER:
        numbers = values.parse(pa.int64()) or values.parse(pa.float64())
        return Shape(kinds, numbers.measures if numbers else None)
    if kinds == Kinds.STRING:
        moments = values.parse(pa.timestamp("s"), floors=True)
        return Shape(kinds, moments.measures if moments else None)
    if kinds == Kinds.OBJECT and known.items is None:
        groups = list(values.members())
        if len(groups) <= _MOST_FIELDS:
            return Shape(kinds, fields=observe_fields(values, groups, known.fields))
    return Shape(kinds, items=observe(values.items()[1], known.items or NO_SHAPE))


def observe_fields(
    objects: Values, groups: list[Members], known: Mapping[str, Shape]
) -> dict[str, Shape]:
    limits.check("the number of columns", len(groups), limits.COLUMNS)
    fields: dict[str, Shape] = {}
    for name, tokens, _ in groups:
        shape = observe(Values(objects.tape, tokens), known.get(name, NO_SHAPE))
        # A key may be spelled in two ways, with an escape and without.
        fields[name] = fields[name] | shape if name in fields else shape
    return fields
