"""A format that names its reader and writer, which are imported only when first used."""

import functools
import pkgutil

import pyarrow as pa

from colstore.formats.protocols import Format, Reader, ReadOptions, WriteOptions, Writer
from colstore.io import Sink, Source
from colstore.threads import Workers

resolve_name = functools.cache(pkgutil.resolve_name)


class LazyFormat(Format):
    reader: str
    """As "package.module:Class". The class, or a function, takes the arguments of `open`."""
    writer: str
    """Likewise, with those of `create`."""

    def open(self, source: Source, options: ReadOptions) -> Reader:
        opened: Reader = resolve_name(self.reader)(source, options)
        return opened

    def create(
        self, sink: Sink, schema: pa.Schema, options: WriteOptions, workers: Workers
    ) -> Writer:
        created: Writer = resolve_name(self.writer)(sink, schema, options, workers)
        return created
