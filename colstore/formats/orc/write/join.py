"""Joining ORC files by copying their stripes, as Hive's CONCATENATE does.

A stripe holds no offset into its file, so its indexes and checksums are copied with it. Only the
tail is written anew. It still names the stripes' writer, since readers judge statistics by that.
"""

import math
import struct
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import MAX_PREC, Context, Decimal
from functools import reduce
from typing import Any

from colstore.arrow.buffers import Vector
from colstore.codecs import crc32
from colstore.errors import CHECKSUM_ADVICE, CorruptFileError, located
from colstore.formats.orc import proto
from colstore.formats.orc.footer import Tail, write_postscript
from colstore.formats.orc.proto import MAGIC, Message
from colstore.io import Sink, Source

_CHUNK_HEADER_BYTES = 3
_CHUNK_CHECKSUM = struct.Struct("<II")
_INT64 = range(-(2**63), 2**63)
_EXACT = Context(MAX_PREC)
_MOST_DECIMAL_DIGITS = 38
_OWN_FOOTER_FIELDS = (
    "stripes", "content_length", "number_of_rows", "statistics", "metadata_checksum",
)  # fmt: skip
# A timestamp's nanoseconds within its millisecond are stored plus one. These stand for none given.
_FIRST_NANOS, _LAST_NANOS = 1, 1_000_000


class OrcJoiner:
    def key(self, source: Source) -> Hashable | None:
        tail = Tail(source)
        footer = tail.footer
        has_statistics = tail.stripe_statistics and len(footer.statistics) == len(footer.types)
        if tail.provenance.is_rewritten or not has_statistics:
            return None
        zone = _stripe_footer(tail, footer.stripes[0]).writer_timezone
        shared = (message.SerializeToString() for message in _shared(tail))
        return *shared, tail.is_sealed, zone

    def join(self, sources: Iterable[Source], sink: Sink) -> None:
        sink.write(MAGIC)
        stripes, metadata, statistics = [], proto.new("Metadata"), []
        for source in sources:
            with located(source.name):
                tail = Tail(source)
                for stripe, known in zip(tail.footer.stripes, tail.stripe_statistics, strict=True):
                    if stripe.number_of_rows:
                        data = _checked_stripe(tail, stripe)
                        stripe.offset = sink.tell()
                        sink.write(data)
                        stripes.append(stripe)
                        metadata.stripe_stats.append(known)
            statistics.append(tail.footer.statistics)
        footer, postscript = _shared(tail)
        footer.stripes.extend(stripes)
        footer.content_length = sink.tell()
        footer.number_of_rows = sum(stripe.number_of_rows for stripe in stripes)
        footer.statistics.extend(map(_merged, zip(*statistics, strict=True)))
        _write_tail(tail, metadata, footer, postscript, sink)


def _shared(tail: Tail) -> tuple[Message, Message]:
    """The footer and the postscript, less all that depends on the rows."""
    footer = proto.parse("Footer", tail.footer.SerializeToString())
    postscript = proto.parse("PostScript", tail.postscript.SerializeToString())
    for name in _OWN_FOOTER_FIELDS:
        footer.ClearField(name)
    for name in ("footer_length", "metadata_length", "checksum", "magic"):
        postscript.ClearField(name)
    postscript.DiscardUnknownFields()  # The magic must come last.
    return footer, postscript


def _stripe_footer(tail: Tail, stripe: Message) -> Message:
    offset = stripe.offset + stripe.index_length + stripe.data_length
    place = offset, stripe.footer_length, stripe.footer_checksum
    return proto.parse("StripeFooter", tail.read_message("a stripe's footer", *place))


def _checked_stripe(tail: Tail, stripe: Message) -> Vector:
    length = stripe.index_length + stripe.data_length + stripe.footer_length
    data, at = tail.source.read(stripe.offset, length), 0
    for stream in _stripe_footer(tail, stripe).streams if tail.is_sealed else ():
        start, at = at, at + stream.length
        for size, checksum in _CHUNK_CHECKSUM.iter_unpack(stream.checksums):
            if crc32(data[start : start + size]) != checksum:
                raise CorruptFileError(
                    f"a stream fails its checksum at byte {stripe.offset + start:,}; "
                    + CHECKSUM_ADVICE
                )
            start += size
    return data


def _write_tail(
    model: Tail, metadata: Message, footer: Message, postscript: Message, sink: Sink
) -> None:
    stored_metadata = _framed(model, metadata)
    if model.is_sealed:
        footer.metadata_checksum = crc32(stored_metadata)
    stored_footer = _framed(model, footer)
    postscript.metadata_length, postscript.footer_length = len(stored_metadata), len(stored_footer)
    if model.is_sealed:
        ending = write_postscript(postscript, stored_footer)
    else:
        postscript.magic = MAGIC
        ending = postscript.SerializeToString()
        ending += bytes([len(ending)])
    sink.write(stored_metadata + stored_footer + ending)


def _framed(model: Tail, message: Message) -> bytes:
    data: bytes = message.SerializeToString()
    if model.compression.name == "none":
        return data
    chunks = []
    for start in range(0, len(data), model.block_size):
        raw = data[start : start + model.block_size]
        body = min(raw, bytes(model.compression.compress(raw)), key=len)
        chunks += [(len(body) << 1 | (body is raw)).to_bytes(_CHUNK_HEADER_BYTES, "little"), body]
    return b"".join(chunks)


def _merged(parts: Sequence[Message]) -> Message:
    """One column's statistics over all the files. What any file leaves unknown stays unknown."""
    merged = proto.new("ColumnStatistics", number_of_values=sum(p.number_of_values for p in parts))
    if all(part.HasField("has_null") for part in parts):
        merged.has_null = any(part.has_null for part in parts)
    filled = [part for part in parts if part.number_of_values] or parts[:1]
    for name, merge in _MERGERS.items():
        if all(part.HasField(name) for part in filled):
            known = [getattr(part, name) for part in filled]
            if len(known) == 1:
                getattr(merged, name).CopyFrom(known[0])
            # Old readers take statistics without a minimum for a column of NULLs.
            elif fields := merge(known):
                getattr(merged, name).CopyFrom(type(known[0])(**fields))
    return merged


def _all(parts: Sequence[Message], name: str) -> list[Any]:
    """The field of every part, or nothing if one lacks it."""
    values = [proto.optional(part, name) for part in parts]
    return [] if None in values else values


def _bounds(parts: Sequence[Message], key: Callable[[Any], Any] = lambda v: v) -> dict[str, Any]:
    lows, highs = _all(parts, "minimum"), _all(parts, "maximum")
    return {"minimum": min(lows, key=key), "maximum": max(highs, key=key)} if lows and highs else {}


def _total(parts: Sequence[Message]) -> dict[str, Any]:
    sums = _all(parts, "sum")
    return {"sum": sum(sums)} if sums and sum(sums) in _INT64 else {}


def _bounds_and_total(parts: Sequence[Message]) -> dict[str, Any]:
    return (bounds := _bounds(parts)) and bounds | _total(parts)


def _doubles(parts: Sequence[Message]) -> dict[str, Any]:
    """A sum that is NaN is how readers learn that the bounds leave NaNs out."""
    sums, bounds = _all(parts, "sum"), _all(parts, "minimum") + _all(parts, "maximum")
    if not sums or any(map(math.isnan, bounds)) or not (found := _bounds(parts, _signed)):
        return {}
    return found | {"sum": sum(sums)}


def _signed(value: float) -> tuple[float, float]:
    return value, math.copysign(1, value)


def _decimals(parts: Sequence[Message]) -> dict[str, Any]:
    def parse(text: bytes) -> Decimal:
        return Decimal(text.decode("ascii"))

    try:
        found = _bounds(parts, parse)
        sums = list(map(parse, _all(parts, "sum")))
    except (ArithmeticError, ValueError):
        return {}
    if found and sums:
        total = reduce(_EXACT.add, sums)
        if len(total.as_tuple().digits) <= _MOST_DECIMAL_DIGITS:
            found["sum"] = f"{total:f}".encode()
    return found


def _timestamps(parts: Sequence[Message]) -> dict[str, Any]:
    found = _bounds(parts)
    if _all(parts, "minimum_utc") and _all(parts, "maximum_utc"):
        first = min(parts, key=lambda p: (p.minimum_utc, p.minimum_nanos or _FIRST_NANOS))
        last = max(parts, key=lambda p: (p.maximum_utc, p.maximum_nanos or _LAST_NANOS))
        for part, end in ((first, "minimum"), (last, "maximum")):
            found |= {name: proto.optional(part, name) for name in (f"{end}_utc", f"{end}_nanos")}
    return found


def _booleans(parts: Sequence[Message]) -> dict[str, Any]:
    is_known = all(part.count for part in parts)
    return {"count": [sum(part.count[0] for part in parts)]} if is_known else {}


_MERGERS: dict[str, Callable[[Sequence[Message]], dict[str, Any]]] = {
    "int_statistics": _bounds_and_total,
    "double_statistics": _doubles,
    "string_statistics": _bounds_and_total,
    "bucket_statistics": _booleans,
    "decimal_statistics": _decimals,
    "date_statistics": _bounds,
    "binary_statistics": _total,
    "timestamp_statistics": _timestamps,
}
