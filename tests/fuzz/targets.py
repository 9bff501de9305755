"""What is fuzzed. A target has seeds, and a function that must return or raise a ColstoreError."""

import io
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import colstore as cs
from colstore.arrow import buffers
from colstore.codecs import Compression, codec_names
from colstore.codecs.hadoop import compress_block, decompress_stream
from colstore.formats.parquet import structs, thrift
from colstore.kernels.parquet.row_groups import RowGroups
from colstore.types.hive import column_list, parse_schema
from tests.fuzz import seeds


class Target(NamedTuple):
    seeds: Callable
    run: Callable
    share: int
    """Its percentage of the inputs."""


def read_file(format_name, data, options, random):
    options = {**options, "format": format_name}
    filters = options.pop("filters", None)
    match random.randrange(12):
        case 0:
            cs.inspect(io.BytesIO(data), **options)
        case 1:
            cs.verify(io.BytesIO(data), threads=1, **options)
        case choice:
            filters = filters if choice > 7 else None
            table = cs.read_table(io.BytesIO(data), filters=filters, threads=1, **options)
            table.validate(full=True)


def footers(folder):
    for data, _ in seeds.parquet_files(folder):
        yield data[-8 - int.from_bytes(data[-8:-4], "little") : -8], None


def decode_footer(data, _, random):
    fetched = buffers.empty(len(data))
    fetched[:] = buffers.view(data)
    if random.random() < 0.5:
        thrift.decode(structs.FILE_META_DATA, fetched)
        return
    groups = RowGroups()
    groups.parse(fetched, structs.CHUNK_PAGES.plan, 1 << 30)
    structs.CHUNK.read_each(fetched, groups.chunk_starts(1).ravel())


def streams(folder):
    for name in codec_names()[1:]:
        compression = Compression(name, 1 if name == "bzip2" else None)
        yield bytes(compress_block(b"to be or not to be " * 9, compression)) * 2, compression


def decompress(data, compression, random):
    cut = random.randrange(len(data) + 1)
    for _ in decompress_stream([data[:cut], data[cut:]], compression):
        pass


def type_strings(folder):
    yield b"id int, `a``b` array<char(3)>, t timestamp with local time zone, d decimal(9,2)", None
    yield b"struct<m:map<string,struct<x:varchar(9)>>,u:uniontype<int,double>>", None


def parse_types(data, *_):
    schema = parse_schema(data.decode(errors="replace"))
    assert parse_schema(column_list(schema)) == schema


TARGETS = {
    "orc": Target(seeds.orc_files, partial(read_file, "orc"), 20),
    "parquet": Target(seeds.parquet_files, partial(read_file, "parquet"), 20),
    "textfile": Target(seeds.text_files, partial(read_file, "textfile"), 9),
    "sequencefile": Target(seeds.sequence_files, partial(read_file, "sequencefile"), 8),
    "csv": Target(seeds.csv_files, partial(read_file, "csv"), 8),
    "json": Target(seeds.json_files, partial(read_file, "json"), 8),
    "avro": Target(seeds.avro_files, partial(read_file, "avro"), 2),
    "arrow": Target(seeds.arrow_files, partial(read_file, "arrow"), 2),
    "thrift": Target(footers, decode_footer, 11),
    "hadoop": Target(streams, decompress, 8),
    "types": Target(type_strings, parse_types, 4),
}
