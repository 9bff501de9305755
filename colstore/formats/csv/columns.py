"""Which field of a CSV row each column comes from."""

from colstore.errors import SchemaError
from colstore.formats.csv.layout import Layout
from colstore.types.storage import numbered_names


def own_names(layout: Layout) -> list[str]:
    """The header's names. An empty one is `_col` and its position; a repeat gets a number."""
    cells = enumerate(layout.header or [""] * layout.width)
    return numbered_names([cell.strip() or f"_col{index}" for index, cell in cells])


def positions(layout: Layout, declared: list[str]) -> list[int | None]:
    """Each declared column's field, by name if the header has any of the names. None is absent."""
    header = layout.header or []
    exact = {cell: index for index, cell in enumerate(header)}
    loose = {name.casefold(): index for index, name in enumerate(own_names(layout)) if header}
    found = [exact.get(name, loose.get(name.strip().casefold())) for name in declared]
    unmatched = [name for name, index in zip(declared, found, strict=True) if index is None]
    if len(unmatched) == len(declared) == layout.width:
        return list(range(layout.width))
    if unmatched and len(declared) - len(unmatched) < layout.width:
        spare = next(cell for index, cell in enumerate(header) if index not in found)
        raise SchemaError(
            f"the header has {spare!r} and the schema has {unmatched[0]!r}; give them the same "
            "names, or give the schema as many columns as the header and none of its names"
        )
    return found
