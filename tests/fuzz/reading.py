"""The ways to read a whole file. An input's mode, one byte, picks among them."""

import io

import numpy as np
import pyarrow as pa

import colstore as cs
from colstore import limits
from colstore.arrow import buffers
from colstore.formats.parquet.read import batch_reader
from colstore.formats.protocols import Part, ReadOptions, ReadRequest
from colstore.formats.registry import get_format
from colstore.io import Source
from colstore.io.source import HeldFile
from colstore.render.variants import json_texts
from colstore.threads import SERIAL
from colstore.types.timestamps import Timestamps
from colstore.types.variants import is_variant

# A few bytes may rightly hold a billion rows.
_MOST_ROWS = 2000
_RANGES = [None, None, [[17, 40]], [[1, 2], [5, 19], [21, 22], [33, 47]]]
_RANGES = [rows and np.array(rows) for rows in _RANGES]
_KEEP = pa.array([n % 7 in (0, 1, 4) or 20 < n < 34 for n in range(_MOST_ROWS)])
# The modes from this one on go through the public functions, which are ten times as slow.
FIRST_PUBLIC_MODE = 232


def padded(data):
    out = buffers.empty(len(data))
    out[:] = buffers.view(data)
    return out


def _open(format_name, stored, options, mode):
    source = Source(io.BytesIO(), held=HeldFile(stored, 0))
    # The bytes are still at hand, but the readers now fetch them as from a disk or a store.
    source.is_held, source.is_remote = mode < 64, mode >= 128
    unit = Timestamps("us") if mode & 32 else Timestamps(None)
    given = ReadOptions(options.get("schema"), options.get("properties", {}), unit)
    return get_format(format_name).open(source, given)


def _check(table):
    table.validate(full=True)
    for field in filter(is_variant, table.schema):
        for chunk in table[field.name].chunks:
            json_texts(chunk).validate(full=True)


def _read(reader, mode):
    """Bits 0 and 1 pick ranges, 2 a bitmap, 3 dictionaries, 4 tiny batches, 6 tiny windows."""
    batch_reader._WINDOW_BYTES = 40 if mode & 64 else 1 << 20
    limits.BATCH_ROWS = 13 if mode & 16 else _MOST_ROWS
    encoded = frozenset(reader.schema.names if mode & 8 else ())
    if hasattr(reader, "read_parts"):
        parts = [Part(reader, split, _clipped(split, mode)) for split in reader.splits()]
        rows = sum([part.num_rows for part in parts])
        keep = _KEEP[:rows] if mode & 4 and rows <= _MOST_ROWS else None
        tables = reader.read_parts(parts, ReadRequest(reader.schema, encoded, keep=keep), SERIAL)
    else:
        request = ReadRequest(reader.schema, encoded)
        tables = (t for split in reader.splits() for t in reader.read(split, request, SERIAL))
    for _, table in zip(range(5), tables, strict=False):
        _check(table)


def _clipped(split, mode):
    rows = _RANGES[mode & 3]
    if rows is None or split.rows >= 47:
        return rows
    return np.minimum(rows[rows[:, 0] < split.rows], split.rows)


def read_file(format_name, data, options, mode):
    reader = _open(format_name, padded(data), options, mode)
    if mode < FIRST_PUBLIC_MODE or (reader.num_rows or 0) > _MOST_ROWS:
        _read(reader, mode)
    else:
        _read_publicly(data, {**options, "format": format_name}, mode)


def _read_publicly(data, options, mode):
    limits.BATCH_ROWS = _MOST_ROWS
    some = {name: options.pop(name, None) for name in ("columns", "filters")}
    file = io.BytesIO(data)
    match mode % 8:
        case 0:
            cs.inspect(file, **options)
        case 1 | 2:
            cs.verify(file, threads=1, **options)
        case 3:
            scan = cs.scan(file, threads=1, **options)
            if rows := scan.count_rows():
                _check(scan.take([rows - 1, 0, rows // 2]))
        case _:
            _check(cs.read_table(file, threads=1, **some, **options))


class Body:
    """A sound footer, parsed once, so that all the damage falls on the pages or the stripes."""

    def __init__(self, format_name, data, options):
        self._stored = padded(data)
        self._reader = reader = _open(format_name, self._stored, options, 0)
        is_orc = format_name == "orc"
        self._end = reader.tail.metadata_offset if is_orc else reader.footer.file.data_end
        self.seed = data[: self._end]
        self._stripes = reader._stripes if is_orc else {}

    def read(self, data, mode):
        self._stored[: self._end] = buffers.view(data[: self._end].ljust(self._end, b"\0"))
        self._stripes.clear()
        _read(self._reader, mode)


def bodies(format_name, files):
    for data, options in files():
        body = Body(format_name, data, options)
        yield body.seed, body


def read_body(data, body, mode):
    body.read(data, mode)
