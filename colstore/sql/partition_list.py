"""A table's partitions as Hive's metastore would list them: its folders, and what was recorded."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property

import pyarrow as pa

from colstore.arrow.vectors import mask_of
from colstore.expr.evaluate import matches
from colstore.expr.functions import call
from colstore.expr.tree import Column, Expr, Literal, literal
from colstore.expr.walk import conjoin
from colstore.io import Location, files
from colstore.sql.bind.building import bind_constant
from colstore.sql.catalog import Catalog
from colstore.sql.parse import syntax
from colstore.sql.parse.commands import PartitionSpec, PartitionTest
from colstore.sql.parse.syntax import Name
from colstore.sql.partitions import find_column, static_values
from colstore.sql.warehouse import is_within
from colstore.table.metadata.definition import Definition
from colstore.table.metadata.located import partition_above
from colstore.table.metadata.partitions import (
    NULL_PARTITION,
    folder_names,
    normalize_values,
    parse_folder,
    parse_values,
)
from colstore.table.metadata.state import is_visible, list_entries, visible_files
from colstore.types.storage import plain_field


class PartitionList:
    """A partition is named by its folder's path below the table, such as `year=2024/shop=a`."""

    def __init__(self, catalog: Catalog, name: Name) -> None:
        self.name = name
        with name.blamed():
            self.table = catalog.stored(name.text)
            self.definition = catalog.definition_of(name.text)
        self.recorded = catalog.recorded(self.table)
        self._keys = [
            plain_field(self.definition.schema.field(k)) for k in self.definition.partition_by
        ]

    def check_is_partitioned(self) -> None:
        if not self._keys:
            raise self.name.error(f"the table {self.name.text!r} has no partitions")

    @cached_property
    def folders(self) -> list[str]:
        """Every partition, in order, even one with no files."""
        root, found = self.table.location, set()
        for entry in list_entries(root) if files.kind_of(root) else ():
            if is_visible(posixpath.basename(entry.path), entry.is_folder):
                folder = entry.path if entry.is_folder else posixpath.dirname(entry.path)
                found.add(partition_above(folder, len(self._keys)))
        located = (folder for folder, place in self.recorded.items() if place)
        return sorted({*filter(None, found - self.recorded.keys()), *located})

    @cached_property
    def _found_keys(self) -> list[str]:
        """The names in one path of an external table's folders, as their writer spelled them."""
        folder = self.table.location
        found: list[str] = []
        while self.table.is_external and files.kind_of(folder):
            below = (e.path for e in files.list_folder(folder) if e.is_folder and "=" in e.path)
            if (name := min((n for n in below if is_visible(n, True)), default=None)) is None:
                break
            folder = folder / name
            found += parse_folder(name)
        return found

    @cached_property
    def _file_paths(self) -> list[str]:
        return [entry.path for entry in visible_files(list_entries(self.table.location))]

    def check_folders_nest_as_declared(self) -> None:
        """Reads go by the folders' names, but new rows would lie beside those that they replace."""
        keys = [key.name.lower() for key in self._keys]
        if not keys or [key.lower() for key in self._found_keys] in (keys, []):
            return
        for folder in sorted(set(map(posixpath.dirname, self._file_paths))):
            found = [key.lower() for key in parse_folder(folder)]
            is_located = self.recorded.get(partition_above(folder, len(keys)) or "")
            if found != keys and set(found) >= set(keys) and not is_located:
                raise self.name.error(
                    f"its folders are partitioned by {', '.join(found)}, so nothing was written; "
                    "declare those columns, in that order"
                )

    def check_folders_give_no_data_column(self) -> None:
        """Text is read without the columns that folders give, even in a file outside them."""
        columns = {name.lower() for name in self.definition.data_schema.names}
        key = next((key for key in self._found_keys if key.lower() in columns), None)
        if key and any(f"{key}=" in path for path in self._file_paths):
            raise self.name.error(
                f"its folders give the column {key!r}, so new rows would be misread, and nothing "
                "was written; declare that column in PARTITIONED BY"
            )

    def check_no_folder_is_a_partition(self) -> None:
        """Whatever reads the folders as partitions would refuse a file beside them."""
        for path in self._file_paths if self._found_keys else ():
            if keys := parse_folder(posixpath.dirname(path)):
                raise self.name.error(
                    f"its folders are partitioned by {', '.join(keys)}, and other readers would "
                    "refuse a file beside them, so nothing was written; declare those columns in "
                    "PARTITIONED BY"
                )

    def as_others_are_spelled(self, folder: str) -> str:
        """`Day=3` for `day=3` beside `Day=1`, which is where a write puts its rows."""
        spelled = {key.lower(): key for key in self._found_keys}
        parts = (part.partition("=") for part in folder.split("/"))
        return "/".join(f"{spelled.get(key.lower(), key)}={value}" for key, _, value in parts)

    def location_of(self, folder: str) -> Location:
        return self.recorded.get(folder) or self.table.location / folder

    def holder_of(self, folder: str) -> str | None:
        """The partition whose LOCATION is this one's folder, or lies in it."""
        own = self.table.location / folder
        return next((name for name, at in self.recorded.items() if at and is_within(at, own)), None)

    def named(self, spec: PartitionSpec) -> str:
        """The folder for a clause that gives every partition column a value."""
        self.check_is_partitioned()
        values = static_values(self.name, spec, self.definition)
        if len(values) < len(self._keys):
            keys = ", ".join(f"{key.name}=..." for key in self._keys)
            raise self.name.error(f"this needs PARTITION ({keys})")
        return folder_for(self.definition, values)

    def values_of(self, folder: str) -> dict[str, pa.Scalar]:
        return {key.name: parse_values(key, self._texts(key, [folder]))[0] for key in self._keys}

    def same_as(self, folder: str, among: Iterable[str]) -> list[str]:
        """The folders with the same values, which another writer may have spelled otherwise."""
        among = list(among)
        spelled = (normalize_values(key, self._texts(key, [folder, *among])) for key in self._keys)
        wanted, *others = zip(*spelled, strict=True)
        return [each for each, values in zip(among, others, strict=True) if values == wanted]

    def matching(self, spec: PartitionSpec) -> list[str]:
        """The partitions that have the clause's values. It may leave some columns out."""
        for column, _ in spec:
            self._key(column)
        return self.passing([PartitionTest(name, "=", node) for name, node in spec if node])

    def existing(self, spec: PartitionSpec) -> list[str]:
        """The same, or an error if the clause has values and there are none."""
        if not (found := self.matching(spec)) and any(node for _, node in spec):
            raise spec[0][0].error(f"the table {self.name.text!r} has no such partition")
        return found

    def passing(self, tests: Sequence[PartitionTest]) -> list[str]:
        columns: list[pa.Array] = []
        conditions: list[Expr] = []
        unquoted: list[tuple[pa.Field, syntax.Expression]] = []
        for number, (name, operator, node) in enumerate(tests):
            key, value = self._key(name), bind_constant(node)
            if key.name in self.definition.guessed_keys and pa.types.is_string(value.type):
                key = key.with_type(pa.string())  # With no declared type, '07' is not 7.
            values, column = (
                parse_values(key, self._texts(key, self.folders)),
                Column(str(number), key.type),
            )
            if operator == "=" and _is_text_against_number(column, value):
                unquoted.append((key, node))
            is_mixed = _is_text_against_number(column, value) or _is_text_against_number(
                value, column
            )
            if is_mixed and isinstance(value, Literal) and not _names_null(node):
                values = _signs(values, value.value)
                column, value = Column(column.name, values.type), literal(0)
            columns.append(values)
            with node.blamed():
                conditions.append(_test(column, operator, node, value))
        if (condition := conjoin(conditions)) is None or not self.folders:
            return self.folders
        passed = mask_of(matches(condition, pa.table(columns, list(map(str, range(len(tests)))))))
        found = [folder for folder, passes in zip(self.folders, passed, strict=True) if passes]
        for key, node in unquoted:
            if len(spellings := sorted(map(repr, set(self._texts(key, found))))) > 1:
                raise node.error(
                    f"{key.name!r} is a string, and this number may be {' or '.join(spellings)}; "
                    "put the value in quotes"
                )
        return found

    def _key(self, name: Name) -> pa.Field:
        known = [key.name for key in self._keys]
        return self._keys[known.index(find_column(name, known, "partition column"))]

    @staticmethod
    def _texts(key: pa.Field, folders: Sequence[str]) -> list[str | None]:
        parsed = ({n.lower(): text for n, text in parse_folder(f).items()} for f in folders)
        return [values.get(key.name.lower()) for values in parsed]


def folder_for(table: Definition, values: Mapping[str, pa.Scalar]) -> str:
    """The folder that we would give a partition."""
    keys = (plain_field(table.schema.field(name)) for name in table.partition_by)
    return "/".join(folder_names(key, pa.repeat(values[key.name], 1))[0] for key in keys)


def _names_null(node: syntax.Expression) -> bool:
    return isinstance(node, syntax.Constant) and node.text == NULL_PARTITION


def _test(column: Column, operator: str, node: syntax.Expression, value: Expr) -> Expr:
    if _names_null(node) and operator in ("=", "!="):
        return call("isnull" if operator == "=" else "isnotnull", column)
    return call(operator, column, value)


def _signs(values: pa.Array, other: pa.Scalar) -> pa.Array:
    """-1, 0 or 1 for each partition. As doubles or rounded decimals, neighbours would be equal."""

    def sign(value: object) -> int | None:
        try:
            return int(Decimal(str(value)).compare(Decimal(str(other.as_py()))))
        except (ArithmeticError, ValueError):
            return None

    # Python takes 1_0 for ten.
    return pa.array(
        [None if "_" in f"{v}{other}" else sign(v) for v in values.to_pylist()], pa.int32()
    )


def _is_text_against_number(text: Expr, number: Expr) -> bool:
    is_exact = pa.types.is_integer(number.type) or pa.types.is_decimal(number.type)
    return bool(pa.types.is_string(text.type) and is_exact)
