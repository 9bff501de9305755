"""pyarrow's compute functions by name, for the filters that come as its expressions."""

import pyarrow as pa
import pyarrow.compute as pc

from colstore.expr.compute.values import Value


def call_arrow(name: str, options: bytes, *args: Value) -> Value:
    """`options` are serialized FunctionOptions, or empty."""
    parsed = pc.FunctionOptions.deserialize(pa.py_buffer(options)) if options else None
    return pc.call_function(name, list(args), parsed)
