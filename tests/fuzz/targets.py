"""What is fuzzed. A target must return, or raise a ColstoreError.

input = the number of the seed that it came from (2 bytes), a mode (1 byte), data
"""

import struct
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.fuzz import parsers, seeds
from tests.fuzz.reading import FIRST_PUBLIC_MODE, bodies, read_body, read_file

HEADER = struct.Struct("<HB")


class Target(NamedTuple):
    seeds: Callable
    """Gives (data, context) pairs."""
    run: Callable
    """Takes data, the context of its seed, and a mode."""
    share: int
    """Its thousandths of the inputs."""
    keeps_size: bool = False

    def first_inputs(self, seeds):
        """Each seed in three modes; between them, they have all."""
        for number, (data, _) in enumerate(seeds):
            for mode in 0, (number * 37 + 23) % FIRST_PUBLIC_MODE, 255 - number % 8:
                yield HEADER.pack(number, mode) + data


def _file(format_name, files, share, keeps_size=False):
    return Target(files, partial(read_file, format_name), share, keeps_size)


def _body(format_name, files, share):
    return Target(partial(bodies, format_name, files), read_body, share, True)


TARGETS = {
    "orc": _file("orc", seeds.orc_files, 25, True),
    "orc-stripes": _body("orc", seeds.orc_files, 140),
    "parquet": _file("parquet", seeds.parquet_files, 25, True),
    "parquet-pages": _body("parquet", seeds.parquet_files, 140),
    "alp": _body("parquet", seeds.alp_files, 15),
    "shredded": _body("parquet", seeds.shredded_files, 20),
    "variant": Target(seeds.variant_values, parsers.spell_variant, 100),
    "thrift": Target(parsers.footers, parsers.decode_footer, 120),
    "textfile": _file("textfile", seeds.text_files, 12),
    "sequencefile": _file("sequencefile", seeds.sequence_files, 15, True),
    "csv": _file("csv", seeds.csv_files, 4),
    "csv-records": Target(parsers.csv_blocks, parsers.split_csv, 70),
    "json": _file("json", seeds.json_files, 8),
    "json-tape": Target(parsers.json_blocks, parsers.scan_json, 70),
    "values": Target(parsers.values, parsers.parse_value, 100),
    "codecs": Target(parsers.blocks, parsers.decompress_block, 80),
    "hadoop": Target(parsers.streams, parsers.decompress_blocks, 6),
    "avro": _file("avro", seeds.avro_files, 3, True),
    "arrow": _file("arrow", seeds.arrow_files, 3, True),
    "sql": Target(parsers.statements, parsers.parse_sql, 40),
    "types": Target(parsers.type_strings, parsers.parse_types, 4),
}
