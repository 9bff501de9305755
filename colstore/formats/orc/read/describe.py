"""An ORC file as a tree of regions, from the back."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import pyarrow as pa

from colstore.errors import located
from colstore.formats.description import ColumnSummary, Description, Region, bound_of, metadata_text
from colstore.formats.orc import proto
from colstore.formats.orc.proto import MAGIC, Calendar, Encoding, Kind, StreamKind
from colstore.formats.orc.read.file import OrcFile
from colstore.formats.orc.read.stripe import Stripe
from colstore.formats.orc.schema import Column
from colstore.kernels.orc.in_stream import stream_name
from colstore.render.values import to_json
from colstore.types import hive

# Later stripes of a large file say only how many index entries they have.
_LISTED_ENTRIES = 50_000


def describe(reader: OrcFile) -> Description:
    tail = reader.tail
    postscript, footer = tail.postscript, tail.footer
    lister = _StripeLister(reader)
    body = [Region("header", 0, len(MAGIC)), *map(lister.stripe, range(len(footer.stripes)))]
    version = ".".join(map(str, tail.version))
    ending = tail.source.size - 1
    regions = [
        Region("postscript length", ending, 1, {"value": tail.postscript_length}),
        Region(
            "postscript",
            ending - tail.postscript_length,
            tail.postscript_length,
            {"footer_length": postscript.footer_length, "version": version},
        ),
        Region(
            "footer", tail.footer_offset, postscript.footer_length, {"types": len(footer.types)}
        ),
        Region("stripe statistics", tail.metadata_offset, postscript.metadata_length),
        *_with_padding(body, 0, tail.metadata_offset),
    ]
    details = {
        "version": version,
        "writer": str(tail.provenance),
        "writer_version": postscript.writer_version,
        "stripes": len(footer.stripes),
        "row_index_stride": footer.row_index_stride,
        "compression_block_size": postscript.compression_block_size,
        "calendar": Calendar(
            footer.calendar if footer.calendar < len(Calendar) else 0
        ).name.lower(),
        "checksums": tail.is_sealed,
        "metadata": metadata_text({item.key: item.value for item in footer.metadata}),
    }
    codec = tail.compression.name
    columns = [lister.summary(field) for field in reader.schema]
    return Description("orc", codec, tail.rows, tail.source.size, details, columns, regions)


def _with_padding(regions: Sequence[Region], start: int, stop: int) -> list[Region]:
    """The regions, and the gaps between them."""
    covered = []
    for region in regions:
        if region.length and region.offset > start:
            covered.append(Region("padding", start, region.offset - start))
        if region.length:
            start = region.offset + region.length
        covered.append(region)
    return [*covered, Region("padding", start, stop - start)] if start < stop else covered


class _StripeLister:
    """Adds up the columns' streams while it lays out the stripes."""

    def __init__(self, reader: OrcFile) -> None:
        self._reader = reader
        self._stored: Counter[int] = Counter()
        self._encodings: defaultdict[int, set[str]] = defaultdict(set)
        self._paths: dict[int, tuple[str, ...]] = {}
        self._entries_left = _LISTED_ENTRIES
        for column in reader.columns.values():
            self._name(column, ())

    def _name(self, column: Column, parent: tuple[str, ...]) -> None:
        self._paths[column.id] = path = (*parent, column.field.name)
        for child in column.children:
            self._name(child, path)

    def stripe(self, number: int) -> Region:
        with located(f"stripe {number}"):
            stripe = self._reader.stripe(number)
            info, streams = stripe.information, []
            for stream in stripe.streams():
                details = self._stream_details(stripe, stream.column, stream.kind)
                name = stream_name(stream.column, stream.kind)
                streams.append(Region(name, stream.offset, stream.length, details))
                self._stored[stream.column] += stream.length
        footer = Region("stripe footer", stripe.footer_offset, info.footer_length)
        children = [footer, *_with_padding(streams, info.offset, stripe.footer_offset)]
        length = stripe.footer_offset + info.footer_length - info.offset
        facts = {"rows": stripe.rows, "writer_timezone": stripe.writer_zone or None}
        return Region(f"stripe {number}", info.offset, length, facts, children)

    def _stream_details(self, stripe: Stripe, column: int, kind: int) -> dict[str, object]:
        if column not in self._paths:
            return {}
        details: dict[str, object] = {"column": ".".join(self._paths[column])}
        if kind == StreamKind.ROW_INDEX:
            details["row_groups"] = stripe.groups
            if stripe.groups <= self._entries_left:
                details["entries"] = self._entries(stripe, column)
            self._entries_left -= stripe.groups
        elif kind < StreamKind.ROW_INDEX:
            kind = stripe.encoding(column).kind
            details["encoding"] = name = Encoding(kind).name if kind < len(Encoding) else "unknown"
            self._encodings[column].add(name)
        return details

    def _entries(self, stripe: Stripe, column: int) -> list[dict[str, object]]:
        path = self._paths[column]
        zones = self._reader.zone_maps.group_zones(stripe, [path]).get(path)
        return [
            {
                "first_row": group * stripe.stride,
                "positions": list(entry.positions),
                "values": entry.statistics.number_of_values,
                "minimum": zones and to_json(zones.lower[group]),
                "maximum": zones and to_json(zones.upper[group]),
            }
            for group, entry in enumerate(stripe.row_index(column))
        ]

    def summary(self, field: pa.Field) -> ColumnSummary:
        reader = self._reader
        column = reader.columns[field.name]
        ids = [node.id for node in column.walk()]
        zones = reader.file_zones([(field.name,)]).get((field.name,))
        statistics = reader.tail.footer.statistics
        values = None
        if column.id < len(statistics) and column.kind != Kind.UNION:
            values = proto.optional(statistics[column.id], "number_of_values")
        return ColumnSummary(
            name=field.name,
            type=hive.type_name(field),
            encodings=sorted({name for number in ids for name in self._encodings[number]}),
            stored_bytes=sum(self._stored[number] for number in ids),
            raw_bytes=reader.decoded_bytes(field.name),
            nulls=None if values is None else max(reader.num_rows - values, 0),
            lower=bound_of(zones.lower) if zones else None,
            upper=bound_of(zones.upper) if zones else None,
        )
