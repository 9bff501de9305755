"""The messages of orc_proto.proto that colstore uses, built without protoc.

Enums are declared as integers, so that unknown values survive, and strings as bytes, since old
writers cut them inside a character. Field 7001 is unassigned; it holds colstore's checksums.
"""

from enum import IntEnum
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from colstore.arrow.buffers import Bytes
from colstore.errors import CorruptFileError

Message: TypeAlias = Any

# "name number type"; a type ending in * repeats, and one ending in + is packed too.
_MESSAGES = {
    "IntegerStatistics": "minimum 1 sint64, maximum 2 sint64, sum 3 sint64",
    "DoubleStatistics": "minimum 1 double, maximum 2 double, sum 3 double",
    "StringStatistics": """minimum 1 bytes, maximum 2 bytes, sum 3 sint64, lower_bound 4 bytes,
        upper_bound 5 bytes""",
    "BucketStatistics": "count 1 uint64+",
    "DecimalStatistics": "minimum 1 bytes, maximum 2 bytes, sum 3 bytes",
    "DateStatistics": "minimum 1 sint32, maximum 2 sint32",
    "BinaryStatistics": "sum 1 sint64",
    "TimestampStatistics": """minimum 1 sint64, maximum 2 sint64, minimum_utc 3 sint64,
        maximum_utc 4 sint64, minimum_nanos 5 int32, maximum_nanos 6 int32""",
    "ColumnStatistics": """number_of_values 1 uint64, int_statistics 2 IntegerStatistics,
        double_statistics 3 DoubleStatistics, string_statistics 4 StringStatistics,
        bucket_statistics 5 BucketStatistics, decimal_statistics 6 DecimalStatistics,
        date_statistics 7 DateStatistics, binary_statistics 8 BinaryStatistics,
        timestamp_statistics 9 TimestampStatistics, has_null 10 bool""",
    "RowIndexEntry": "positions 1 uint64+, statistics 2 ColumnStatistics",
    "RowIndex": "entry 1 RowIndexEntry*",
    "BloomFilter": "num_hash_functions 1 uint32, bitset 2 fixed64*, utf8bitset 3 bytes",
    "BloomFilterIndex": "bloom_filter 1 BloomFilter*",
    "Stream": "kind 1 uint32, column 2 uint32, length 3 uint64, checksums 7001 bytes",
    "ColumnEncoding": "kind 1 uint32, dictionary_size 2 uint32, bloom_encoding 3 uint32",
    "StripeFooter": "streams 1 Stream*, columns 2 ColumnEncoding*, writer_timezone 3 bytes",
    "Pair": "key 1 bytes, value 2 bytes",
    "Type": """kind 1 uint32, subtypes 2 uint32+, field_names 3 bytes*, maximum_length 4 uint32,
        precision 5 uint32, scale 6 uint32, attributes 7 Pair*""",
    "StripeInformation": """offset 1 uint64, index_length 2 uint64, data_length 3 uint64,
        footer_length 4 uint64, number_of_rows 5 uint64, footer_checksum 7001 fixed32""",
    "StripeStatistics": "col_stats 1 ColumnStatistics*",
    "Metadata": "stripe_stats 1 StripeStatistics*",
    "Encryption": "variants 3 bytes*",
    "Footer": """header_length 1 uint64, content_length 2 uint64, stripes 3 StripeInformation*,
        types 4 Type*, metadata 5 Pair*, number_of_rows 6 uint64, statistics 7 ColumnStatistics*,
        row_index_stride 8 uint32, writer 9 uint32, encryption 10 Encryption, calendar 11 uint32,
        software_version 12 bytes, metadata_checksum 7001 fixed32""",
    # The parts of a Footer that files of one table share, left unparsed.
    "SharedFooter": "types 4 bytes*, metadata 5 bytes*",
    "PostScript": """footer_length 1 uint64, compression 2 uint32, compression_block_size 3 uint64,
        version 4 uint32+, metadata_length 5 uint64, writer_version 6 uint32,
        checksum 7001 fixed32, magic 8000 bytes""",
}

Kind = IntEnum(
    "Kind",
    "BOOLEAN BYTE SHORT INT LONG FLOAT DOUBLE STRING BINARY TIMESTAMP LIST MAP STRUCT UNION "
    "DECIMAL DATE VARCHAR CHAR TIMESTAMP_INSTANT GEOMETRY GEOGRAPHY",
    start=0,
)
StreamKind = IntEnum(
    "StreamKind",
    "PRESENT DATA LENGTH DICTIONARY_DATA DICTIONARY_COUNT SECONDARY ROW_INDEX BLOOM_FILTER "
    "BLOOM_FILTER_UTF8",
    start=0,
)
Encoding = IntEnum("Encoding", "DIRECT DICTIONARY DIRECT_V2 DICTIONARY_V2", start=0)
Calendar = IntEnum("Calendar", "UNKNOWN JULIAN_GREGORIAN PROLEPTIC_GREGORIAN", start=0)

CODECS = ("none", "zlib", "snappy", "lzo", "lz4", "zstd", "brotli")
"""In the order of CompressionKind."""
MAGIC = b"ORC"
MOST_BLOOM_BYTES = (1 << 28) - 8
"""Java counts a filter's bits in an int."""
TIMESTAMP_BASE = 1_420_070_400
"""2015-01-01 00:00:00, in seconds since 1970."""


def _build_pool() -> descriptor_pool.DescriptorPool:
    field_type: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="orc.proto", package="orc")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, spelled in map(str.split, fields.split(",")):
            kind = spelled.rstrip("*+")
            field = message.field.add(name=name, number=int(number))
            field.label = (
                field_type.LABEL_OPTIONAL if kind == spelled else field_type.LABEL_REPEATED
            )
            if kind in _MESSAGES:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".orc.{kind}"
            else:
                field.type = getattr(field_type, f"TYPE_{kind.upper()}")
            if spelled.endswith("+"):
                field.options.packed = True
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return pool


_POOL = _build_pool()
_CLASSES = {
    name: message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"orc.{name}"))
    for name in _MESSAGES
}


def new(name: str, /, **fields: object) -> Message:
    """A message. Those inside it may be given as dictionaries, and None leaves a field out."""
    return _CLASSES[name](**fields)


def parse(name: str, data: Bytes) -> Message:
    try:
        return _CLASSES[name].FromString(bytes(data))
    except DecodeError:
        raise CorruptFileError(f"the {name} does not parse; the file is damaged") from None


def optional(message: Message, name: str) -> Any:
    """The field's value, or None where it is missing."""
    return getattr(message, name) if message.HasField(name) else None
