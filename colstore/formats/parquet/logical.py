"""Primitive types: a schema element's physical type and annotation, to and from an Arrow type."""

import pyarrow as pa
from pyarrow import types

from colstore.errors import CorruptFileError, UnsupportedError
from colstore.formats.parquet.structs import Converted, Type
from colstore.formats.parquet.thrift import Fields

_BARE = {
    Type.BOOLEAN: pa.bool_(),
    Type.INT32: pa.int32(),
    Type.INT64: pa.int64(),
    Type.INT96: pa.timestamp("ns"),
    Type.FLOAT: pa.float32(),
    Type.DOUBLE: pa.float64(),
    Type.BYTE_ARRAY: pa.binary(),
}
_WITHOUT_DETAILS: dict[tuple[str, int], pa.DataType] = {
    ("STRING", Type.BYTE_ARRAY): pa.string(),
    ("ENUM", Type.BYTE_ARRAY): pa.string(),
    ("BSON", Type.BYTE_ARRAY): pa.binary(),
    ("DATE", Type.INT32): pa.date32(),
}
_UNITS = {"MILLIS": "ms", "MICROS": "us", "NANOS": "ns"}
_UNIT_NAMES = {unit: name for name, unit in _UNITS.items()} | {"s": "MILLIS"}
_INTEGERS = {
    (kind.bit_width, types.is_signed_integer(kind)): kind
    for kind in (
        *(pa.int8(), pa.int16(), pa.int32(), pa.int64()),
        *(pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()),
    )
}
_DECIMAL_HOLDERS = (Type.INT32, Type.INT64, Type.BYTE_ARRAY, Type.FIXED_LEN_BYTE_ARRAY)


def _time(name: str, unit: str, utc: bool) -> Fields:
    return {name: {"isAdjustedToUTC": utc, "unit": {unit: {}}}}


def _integer(bits: int, signed: bool) -> Fields:
    return {"INTEGER": {"bitWidth": bits, "isSigned": signed}}


_LOGICAL_OF_CONVERTED: dict[int, Fields] = {
    Converted.UTF8: {"STRING": {}},
    **{Converted[name]: {name: {}} for name in ("ENUM", "DATE", "JSON", "BSON")},
    **{
        Converted[f"{name}_{unit}"]: _time(name, unit, True)
        for name in ("TIME", "TIMESTAMP")
        for unit in ("MILLIS", "MICROS")
    },
    **{
        Converted[f"{'' if signed else 'U'}INT_{bits}"]: _integer(bits, signed)
        for bits, signed in _INTEGERS
    },
}


def arrow_type(element: Fields) -> tuple[pa.DataType, bool]:
    """A primitive element's Arrow type, and whether its annotation, if any, is understood.

    One that is not is read as the physical type, and its values have no known order.
    """
    physical, converted = element["type"], element.get("converted_type")
    if (bare := _BARE.get(physical)) is None:
        if physical != Type.FIXED_LEN_BYTE_ARRAY:
            raise CorruptFileError(f"there is no physical type {physical}")
        if not 0 < element.get("type_length", 0) < 2**31:
            raise CorruptFileError("a FIXED_LEN_BYTE_ARRAY has no valid length")
        bare = pa.binary(element["type_length"])
    logical = element.get("logicalType")
    if logical is None and converted is None:
        return bare, physical != Type.INT96
    if not logical and converted == Converted.DECIMAL:
        scale, precision = element.get("scale", 0), element.get("precision", 0)
        logical = {"DECIMAL": {"scale": scale, "precision": precision}}
    logical = logical or _LOGICAL_OF_CONVERTED.get(converted, {})  # type: ignore[arg-type]
    for name, details in logical.items():
        if (kind := _annotated(name, details, physical, bare)) is not None:
            return kind, True
    return bare, False


def _annotated(name: str, details: Fields, physical: int, bare: pa.DataType) -> pa.DataType | None:
    if (kind := _WITHOUT_DETAILS.get((name, physical))) is not None:
        return kind
    if name == "DECIMAL" and physical in _DECIMAL_HOLDERS:
        return _decimal(details["precision"], details["scale"])
    unit = next((_UNITS[key] for key in details.get("unit", ())), None)
    match name, physical:
        case "JSON", Type.BYTE_ARRAY:
            return pa.json_()
        case "UUID", _ if bare == pa.binary(16):
            return pa.uuid()
        case "FLOAT16", _ if bare == pa.binary(2):
            return pa.float16()
        case "UNKNOWN", _:
            return pa.null()
        case "TIME", Type.INT32 if unit == "ms":
            return pa.time32(unit)
        case "TIME", Type.INT64 if unit in ("us", "ns"):
            return pa.time64(unit)
        case "TIMESTAMP", Type.INT64 if unit:
            return pa.timestamp(unit, "UTC" if details["isAdjustedToUTC"] else None)
        case "INTEGER", Type.INT32 | Type.INT64:
            if (details["bitWidth"] == 64) == (physical == Type.INT64):
                return _INTEGERS.get((details["bitWidth"], details["isSigned"]))
    return None


def _decimal(precision: int, scale: int) -> pa.DataType:
    if precision < 1 or not 0 <= scale <= precision:
        raise CorruptFileError(f"there is no type DECIMAL({precision}, {scale})")
    if precision > 76:
        raise UnsupportedError(f"a decimal has {precision} digits; Arrow holds 76 at most")
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)


def element_of(kind: pa.DataType, legacy: bool) -> Fields:
    """How a plain primitive type, UUID or JSON is stored. `legacy` is what Hive 2 reads."""
    if types.is_decimal(kind):
        return _decimal_element(kind.precision, kind.scale, legacy)
    if types.is_timestamp(kind) and legacy:
        return {"type": Type.INT96}
    if types.is_timestamp(kind) or types.is_time(kind):
        name = "TIMESTAMP" if types.is_timestamp(kind) else "TIME"
        unit = _UNIT_NAMES[kind.unit]
        return {
            "type": Type.INT32 if types.is_time32(kind) else Type.INT64,
            "converted_type": Converted.__members__.get(f"{name}_{unit}"),
            "logicalType": _time(name, unit, getattr(kind, "tz", None) is not None),
        }
    if types.is_fixed_size_binary(kind) and kind.byte_width:
        return {"type": Type.FIXED_LEN_BYTE_ARRAY, "type_length": kind.byte_width}
    if types.is_duration(kind):
        return {"type": Type.INT64}
    if (element := _ELEMENTS.get(kind.id)) is not None:
        return element
    if kind == pa.json_():
        return annotated_as(Type.BYTE_ARRAY, Converted.JSON)
    if kind == pa.uuid():
        return _fixed(16, "UUID")
    raise UnsupportedError(f"Parquet has no type for {kind}; cast the column or leave it out")


def _decimal_element(precision: int, scale: int, legacy: bool) -> Fields:
    if legacy and precision > 38:
        raise UnsupportedError(f'Hive has no decimal of {precision} digits; use compat="standard"')
    element: Fields = {"type": Type.INT32 if precision <= 9 else Type.INT64}
    if legacy or precision > 18:
        length = (10**precision - 1).bit_length() // 8 + 1
        element = {"type": Type.FIXED_LEN_BYTE_ARRAY, "type_length": length}
    digits = {"scale": scale, "precision": precision}
    return {
        **element,
        "converted_type": Converted.DECIMAL,
        **digits,
        "logicalType": {"DECIMAL": digits},
    }


def annotated_as(physical: Type, converted: Converted) -> Fields:
    logical = _LOGICAL_OF_CONVERTED[converted]
    return {"type": physical, "converted_type": converted, "logicalType": logical}


def _fixed(length: int, logical: str) -> Fields:
    return {"type": Type.FIXED_LEN_BYTE_ARRAY, "type_length": length, "logicalType": {logical: {}}}


_ELEMENTS: dict[int, Fields] = {
    **{kind.id: {"type": physical} for physical, kind in _BARE.items() if physical != Type.INT96},
    pa.null().id: {"type": Type.INT32, "logicalType": {"UNKNOWN": {}}},
    pa.string().id: annotated_as(Type.BYTE_ARRAY, Converted.UTF8),
    pa.date32().id: annotated_as(Type.INT32, Converted.DATE),
    pa.int8().id: annotated_as(Type.INT32, Converted.INT_8),
    pa.int16().id: annotated_as(Type.INT32, Converted.INT_16),
    pa.uint8().id: annotated_as(Type.INT32, Converted.UINT_8),
    pa.uint16().id: annotated_as(Type.INT32, Converted.UINT_16),
    pa.uint32().id: annotated_as(Type.INT32, Converted.UINT_32),
    pa.uint64().id: annotated_as(Type.INT64, Converted.UINT_64),
    pa.float16().id: _fixed(2, "FLOAT16"),
}
