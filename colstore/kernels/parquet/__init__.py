"""Parquet's pages, encodings, levels and Thrift metadata."""

from colstore.kernels import refuse_uncompiled

refuse_uncompiled(__path__[0])
