"""The parts of parquet.thrift that colstore uses, and the records that it flattens them into."""

from enum import IntEnum

from colstore.formats.parquet.thrift import (
    BINARY,
    BOOL,
    BYTE,
    I16,
    I32,
    I64,
    FlatStruct,
    ListOf,
    OpenUnion,
    Struct,
)

MAGIC = b"PAR1"
ENCRYPTED_MAGIC = b"PARE"


class Type(IntEnum):
    BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY = range(8)


class Repetition(IntEnum):
    REQUIRED, OPTIONAL, REPEATED = range(3)


class Converted(IntEnum):
    UTF8, MAP, MAP_KEY_VALUE, LIST, ENUM, DECIMAL, DATE, TIME_MILLIS, TIME_MICROS = range(9)
    TIMESTAMP_MILLIS, TIMESTAMP_MICROS, UINT_8, UINT_16, UINT_32, UINT_64 = range(9, 15)
    INT_8, INT_16, INT_32, INT_64, JSON, BSON, INTERVAL = range(15, 22)


class Encoding(IntEnum):
    PLAIN = 0
    PLAIN_DICTIONARY, RLE, BIT_PACKED, DELTA_BINARY_PACKED, DELTA_LENGTH_BYTE_ARRAY = range(2, 7)
    DELTA_BYTE_ARRAY, RLE_DICTIONARY, BYTE_STREAM_SPLIT, ALP = range(7, 11)


class Codec(IntEnum):
    UNCOMPRESSED, SNAPPY, GZIP, LZO, BROTLI, LZ4, ZSTD, LZ4_RAW = range(8)


class PageType(IntEnum):
    DATA_PAGE, INDEX_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2 = range(4)


def name_of(enum: type[IntEnum], number: int) -> str:
    return next((member.name for member in enum if member == number), f"number {number}")


_EMPTY = Struct("marker")
_UNIT = Struct("TimeUnit", MILLIS=(1, _EMPTY), MICROS=(2, _EMPTY), NANOS=(3, _EMPTY))
_TIME = Struct("TimeType", "isAdjustedToUTC unit", isAdjustedToUTC=(1, BOOL), unit=(2, _UNIT))
_LOGICAL_TYPE = OpenUnion(
    "LogicalType",
    STRING=(1, _EMPTY),
    MAP=(2, _EMPTY),
    LIST=(3, _EMPTY),
    ENUM=(4, _EMPTY),
    DECIMAL=(5, Struct("DecimalType", "scale precision", scale=(1, I32), precision=(2, I32))),
    DATE=(6, _EMPTY),
    TIME=(7, _TIME),
    TIMESTAMP=(8, _TIME),
    INTEGER=(10, Struct("IntType", "bitWidth isSigned", bitWidth=(1, BYTE), isSigned=(2, BOOL))),
    UNKNOWN=(11, _EMPTY),
    JSON=(12, _EMPTY),
    BSON=(13, _EMPTY),
    UUID=(14, _EMPTY),
    FLOAT16=(15, _EMPTY),
    VARIANT=(16, Struct("VariantType", specification_version=(1, BYTE))),
    GEOMETRY=(17, Struct("GeometryType", crs=(1, BINARY))),
    GEOGRAPHY=(18, Struct("GeographyType", crs=(1, BINARY), algorithm=(2, I32))),
)
SCHEMA_ELEMENT = Struct(
    "SchemaElement",
    "name",
    type=(1, I32),
    type_length=(2, I32),
    repetition_type=(3, I32),
    name=(4, BINARY),
    num_children=(5, I32),
    converted_type=(6, I32),
    scale=(7, I32),
    precision=(8, I32),
    field_id=(9, I32),
    logicalType=(10, _LOGICAL_TYPE),
)
_STATISTICS = Struct(
    "Statistics",
    max=(1, BINARY),
    min=(2, BINARY),
    null_count=(3, I64),
    max_value=(5, BINARY),
    min_value=(6, BINARY),
    is_max_value_exact=(7, BOOL),
    is_min_value_exact=(8, BOOL),
    nan_count=(9, I64),
)
PAGE_HEADER = Struct(
    "PageHeader",
    type=(1, I32),
    uncompressed_page_size=(2, I32),
    compressed_page_size=(3, I32),
    crc=(4, I32),
    data_page_header=(
        5,
        Struct(
            "DataPageHeader",
            num_values=(1, I32),
            encoding=(2, I32),
            definition_level_encoding=(3, I32),
            repetition_level_encoding=(4, I32),
        ),
    ),
    dictionary_page_header=(
        7,
        Struct("DictionaryPageHeader", num_values=(1, I32), encoding=(2, I32)),
    ),
    data_page_header_v2=(
        8,
        Struct(
            "DataPageHeaderV2",
            num_values=(1, I32),
            num_nulls=(2, I32),
            num_rows=(3, I32),
            encoding=(4, I32),
            definition_levels_byte_length=(5, I32),
            repetition_levels_byte_length=(6, I32),
            is_compressed=(7, BOOL),
        ),
    ),
)
_ENCODING_STATS = Struct("PageEncodingStats", page_type=(1, I32), encoding=(2, I32), count=(3, I32))
COLUMN_META_DATA = Struct(
    "ColumnMetaData",
    type=(1, I32),
    encodings=(2, ListOf(I32)),
    path_in_schema=(3, ListOf(BINARY)),
    codec=(4, I32),
    num_values=(5, I64),
    total_uncompressed_size=(6, I64),
    total_compressed_size=(7, I64),
    data_page_offset=(9, I64),
    dictionary_page_offset=(11, I64),
    statistics=(12, _STATISTICS),
    encoding_stats=(13, ListOf(_ENCODING_STATS)),
    bloom_filter_offset=(14, I64),
    bloom_filter_length=(15, I32),
    size_statistics=(16, Struct("SizeStatistics", unencoded_byte_array_data_bytes=(1, I64))),
)
COLUMN_CHUNK = Struct(
    "ColumnChunk",
    file_path=(1, BINARY),
    file_offset=(2, I64),
    meta_data=(3, COLUMN_META_DATA),
    offset_index_offset=(4, I64),
    offset_index_length=(5, I32),
    column_index_offset=(6, I64),
    column_index_length=(7, I32),
)
_SORTING_COLUMNS = ListOf(
    Struct(
        "SortingColumn",
        "column_idx descending",
        column_idx=(1, I32),
        descending=(2, BOOL),
        nulls_first=(3, BOOL),
    )
)
_ROW_GROUP = Struct(
    "RowGroup",
    "columns num_rows",
    columns=(1, ListOf(COLUMN_CHUNK)),
    total_byte_size=(2, I64),
    num_rows=(3, I64),
    sorting_columns=(4, _SORTING_COLUMNS),
    file_offset=(5, I64),
    total_compressed_size=(6, I64),
    ordinal=(7, I16),
)
COLUMN_ORDER = Struct("ColumnOrder", TYPE_ORDER=(1, _EMPTY), IEEE_754_TOTAL_ORDER=(2, _EMPTY))
FILE_META_DATA = Struct(
    "FileMetaData",
    "schema num_rows row_groups",
    version=(1, I32),
    schema=(2, ListOf(SCHEMA_ELEMENT)),
    num_rows=(3, I64),
    row_groups=(4, ListOf(_ROW_GROUP)),
    key_value_metadata=(5, ListOf(Struct("KeyValue", "key", key=(1, BINARY), value=(2, BINARY)))),
    created_by=(6, BINARY),
    column_orders=(7, ListOf(COLUMN_ORDER)),
    encryption_algorithm=(8, _EMPTY),
)
_PAGE_LOCATION = Struct(
    "PageLocation", offset=(1, I64), compressed_page_size=(2, I32), first_row_index=(3, I64)
)
OFFSET_INDEX = Struct("OffsetIndex", "page_locations", page_locations=(1, ListOf(_PAGE_LOCATION)))
COLUMN_INDEX = Struct(
    "ColumnIndex",
    "null_pages min_values max_values",
    null_pages=(1, ListOf(BOOL)),
    min_values=(2, ListOf(BINARY)),
    max_values=(3, ListOf(BINARY)),
    boundary_order=(4, I32),
    null_counts=(5, ListOf(I64)),
    nan_counts=(8, ListOf(I64)),
)
BLOOM_FILTER_HEADER = Struct(
    "BloomFilterHeader",
    "numBytes algorithm hash compression",
    numBytes=(1, I32),
    algorithm=(2, Struct("BloomFilterAlgorithm", BLOCK=(1, _EMPTY))),
    hash=(3, Struct("BloomFilterHash", XXHASH=(1, _EMPTY))),
    compression=(4, Struct("BloomFilterCompression", UNCOMPRESSED=(1, _EMPTY))),
)

# Parts of the above, whose other fields a decoder skips.
ROW_GROUP_ORDER = _ROW_GROUP.only("sorting_columns")
FILE_SCHEMA = FILE_META_DATA.only("schema")
FILE_DETAILS = FILE_META_DATA.only(
    "version", "key_value_metadata", "created_by", "column_orders", "encryption_algorithm"
)

# CHUNK_PAGES, LOCATION and PAGE are, slot for slot, the structs in kernels/parquet/reading.pxd.
_CHUNK_PAGES = {
    "file_path": "file_path",
    "type": "meta_data.type",
    "codec": "meta_data.codec",
    "num_values": "meta_data.num_values",
    "uncompressed_size": "meta_data.total_uncompressed_size",
    "compressed_size": "meta_data.total_compressed_size",
    "data_offset": "meta_data.data_page_offset",
    "dictionary_offset": "meta_data.dictionary_page_offset",
    "string_bytes": "meta_data.size_statistics.unencoded_byte_array_data_bytes",
    "offset_index_offset": "offset_index_offset",
    "offset_index_length": "offset_index_length",
}
CHUNK_PAGES = FlatStruct(COLUMN_CHUNK, **_CHUNK_PAGES)
"""As much of CHUNK as it takes to read the pages."""
CHUNK = FlatStruct(
    COLUMN_CHUNK,
    **_CHUNK_PAGES,
    encodings="meta_data.encodings",
    min="meta_data.statistics.min",
    max="meta_data.statistics.max",
    min_value="meta_data.statistics.min_value",
    max_value="meta_data.statistics.max_value",
    null_count="meta_data.statistics.null_count",
    nan_count="meta_data.statistics.nan_count",
    bloom_offset="meta_data.bloom_filter_offset",
    bloom_length="meta_data.bloom_filter_length",
    column_index_offset="column_index_offset",
    column_index_length="column_index_length",
)
LOCATION = FlatStruct(
    _PAGE_LOCATION, offset="offset", length="compressed_page_size", first_row="first_row_index"
)
PAGE = FlatStruct(
    PAGE_HEADER,
    type="type",
    uncompressed_size="uncompressed_page_size",
    compressed_size="compressed_page_size",
    crc="crc",
    num_values="data_page_header.num_values data_page_header_v2.num_values "
    "dictionary_page_header.num_values",
    encoding="data_page_header.encoding data_page_header_v2.encoding "
    "dictionary_page_header.encoding",
    definition_encoding="data_page_header.definition_level_encoding",
    repetition_encoding="data_page_header.repetition_level_encoding",
    definition_length="data_page_header_v2.definition_levels_byte_length",
    repetition_length="data_page_header_v2.repetition_levels_byte_length",
    is_compressed="data_page_header_v2.is_compressed",
)
