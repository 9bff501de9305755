"""VARIANT values as JSON. What JSON has no type for is a string, as Spark's `to_json` has it."""

import base64
import json
import math
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa

from colstore.arrow.vectors import from_buffers, mask_of, strings_of, validity
from colstore.kernels.common import variant_json
from colstore.render.values import temporal_text
from colstore.types.variants import Primitive

_TEMPORAL: dict[int, pa.DataType] = {
    Primitive.DATE: pa.date32(),
    Primitive.TIME: pa.time64("us"),
    Primitive.INSTANT_MICROS: pa.timestamp("us", "UTC"),
    Primitive.INSTANT_NANOS: pa.timestamp("ns", "UTC"),
    Primitive.WALL_CLOCK_MICROS: pa.timestamp("us"),
    Primitive.WALL_CLOCK_NANOS: pa.timestamp("ns"),
}


def json_texts(array: pa.StructArray) -> pa.Array:
    """A large_string for each value of a plain VARIANT array. A Variant null is `null`."""
    is_valid = mask_of(array.is_valid())
    offsets = np.empty(len(array) + 1, np.int64)
    metadata, values = strings_of(array.field("metadata")), strings_of(array.field("value"))
    text = variant_json.to_json(*metadata, *values, is_valid.view(np.uint8), _spell, offsets)
    return from_buffers(pa.large_string(), len(array), validity(is_valid), offsets, text)


def _spell(type_id: int, data: bytes) -> str:
    if type_id in (Primitive.DOUBLE, Primitive.FLOAT):
        number = np.frombuffer(data, f"f{len(data)}")[0]
        return (
            repr(float(str(number))) if math.isfinite(number) else f'"{json.dumps(float(number))}"'
        )
    if type_id in _TEMPORAL:
        return f'"{temporal_text(int.from_bytes(data, "little", signed=True), _TEMPORAL[type_id])}"'
    if type_id == Primitive.BINARY:
        return f'"{base64.b64encode(data).decode()}"'
    if type_id == Primitive.UUID:
        return f'"{uuid.UUID(bytes=data)}"'
    scale, unscaled = data[0], int.from_bytes(data[1:], "little", signed=True)
    return f"{Decimal(f'{unscaled}e-{scale}'):f}"
