"""Values from text and text from values, as Hive's casts read and spell them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colstore import limits
from colstore.arrow import buffers
from colstore.arrow.buffers import Vector
from colstore.arrow.vectors import (
    array_of,
    from_buffers,
    mask_of,
    strings_of,
    validity,
    values_of,
)
from colstore.expr.compute.values import integers
from colstore.expr.precision import out_of_range, too_fine
from colstore.kernels.text import floats, formatting
from colstore.kernels.text import parse as text_parse
from colstore.kernels.text.verdicts import Verdict
from colstore.types.text_kernels import kernel_type
from colstore.types.units import SECONDS_PER_DAY

_HAS_VALUE = np.array([v in (Verdict.EXACT, Verdict.ALTERED, Verdict.FLOORED) for v in Verdict])
_BLANKS = "".join(map(chr, range(33)))
_LONGEST_SPELLING = 48
_LEADING_DATE = r"^\s*(?P<date>[0-9]{4}-[0-9]{1,2}-[0-9]{1,2})"


def parse(texts: pa.Array, type: pa.DataType) -> pa.Array:
    """Strings as numbers, dates or timestamps; NULL where they spell none."""
    if pa.types.is_date(type):
        return parse_dates(texts, r"\s|$")
    if pa.types.is_timestamp(type):
        return parse_timestamps(texts, type)
    return _parse(pc.ascii_trim(texts, _BLANKS) if pa.types.is_decimal(type) else texts, type)[0]


def parse_timestamps(
    texts: pa.Array, type: pa.DataType, dates_too: bool = True, floors: bool = False
) -> pa.Array:
    """Strings as timestamps. A date alone is its midnight. Only `floors` lets digits be lost."""
    result, verdicts = _parse(texts, type)
    if dates_too and result.null_count > texts.null_count:
        result, verdicts = _parse(_completed(texts), type)
    errors = {Verdict.OUT_OF_RANGE: out_of_range} | ({} if floors else {Verdict.FLOORED: too_fine})
    for verdict, error in errors.items():
        if (misfits := (verdicts == verdict) & mask_of(pc.is_valid(texts))).any():
            raise error(repr(texts[int(misfits.argmax())].as_py()), type)
    return result


def _completed(texts: pa.Array) -> pa.Array:
    """Trimmed, with midnight after a date alone, and no digits beyond nanoseconds."""
    trimmed = pc.replace_substring_regex(pc.ascii_trim(texts, _BLANKS), r"(\.\d{9})\d+$", r"\1")
    midnights = pc.binary_join_element_wise(trimmed, "00:00:00", " ")
    return pc.if_else(pc.match_substring(trimmed, " "), trimmed, midnights)


def misread_times(texts: pa.Array, type: pa.DataType) -> pa.Array:
    """Which strings roll over, like 30 February, or say more than a date or time `type` keeps."""
    if pa.types.is_time(type):
        texts = pc.binary_join_element_wise("1970-01-01", texts, " ")
    is_date = pa.types.is_date(type)
    # A fraction of a second cannot roll over, but a date has no room for one.
    whole = pc.replace_substring_regex(_completed(texts), r"\.0*$" if is_date else r"\.\d*$", "")
    seconds, verdicts = _parse(whole, pa.timestamp("s"))
    has_time = integers(seconds) % SECONDS_PER_DAY != 0
    return pa.array((verdicts != Verdict.EXACT) | (has_time & is_date))


def spell(values: pa.Array) -> pa.Array:
    """Numbers, dates or timestamps as strings. Decimals lose their trailing zeros."""
    type = values.type
    if pa.types.is_decimal128(type) and type.scale:
        return pc.ascii_rtrim(pc.ascii_rtrim(_spell(values), "0"), ".")
    is_as_arrow = kernel_type(type)[0] in ("boolean", "integer", "other")
    return values.cast(pa.string()) if is_as_arrow else _spell(values)


def parse_dates(texts: pa.Array, followed_by: str = r"\D|$") -> pa.Array:
    """The dates that the strings begin with."""
    dates = _parse(texts, pa.date32())[0]
    if dates.null_count == texts.null_count:
        return dates
    leading = pc.struct_field(pc.extract_regex(texts, f"{_LEADING_DATE}(?:{followed_by})"), 0)
    return pc.coalesce(dates, _parse(leading, pa.date32())[0])


def parse_loose_dates(texts: pa.Array) -> pa.Array:
    """As `parse_dates`, with a year of one to four digits."""
    if (dates := parse_dates(texts)).null_count == texts.null_count:
        return dates
    padded = pc.replace_substring_regex(texts, r"^\s*([0-9]{1,3}-)", r"000\1")
    return parse_dates(pc.replace_substring_regex(padded, r"^0{1,2}([0-9]{4}-)", r"\1"))


def _parse(texts: pa.Array, type: pa.DataType) -> tuple[pa.Array, Vector]:
    kind, size, scale = kernel_type(type)
    data, offsets = strings_of(texts)
    out, verdicts = buffers.empty(len(texts) * type.byte_width), buffers.empty(len(texts))
    starts, stops = offsets[:-1], offsets[1:] + 1
    if kind == "float":
        floats.parse_floats(data, starts, stops, b"", size, out, verdicts)
    else:
        text_parse.parse_columns(data, b"", [(kind, size, scale, starts, stops, out, verdicts)])
    return array_of(out, type, texts, _HAS_VALUE[verdicts]), verdicts


def _spell(values: pa.Array) -> pa.Array:
    room = _LONGEST_SPELLING * len(values)
    if room > limits.VALUE_BYTES:
        half = len(values) // 2
        return pa.concat_arrays([_spell(values[:half]), _spell(values[half:])])
    out, offsets = buffers.empty(room), buffers.empty(len(values) + 1, np.int32)
    kind, size, scale = kernel_type(values.type)
    if kind == "float":
        floats.format_floats(values_of(values), size, out, offsets)
    else:
        given = integers(values).view(np.uint8) if kind == "timestamp" else values_of(values)
        formatting.format_values(given, kind, size, scale, out, offsets)
    data = out[: offsets[-1]].copy()
    spelled = from_buffers(pa.string(), len(values), validity(values), offsets, data)
    if np.diff(offsets).all():
        return spelled
    # The kernels leave out years before 1 and after 9999.
    return pc.if_else(pc.equal(spelled, ""), values.cast(pa.string()), spelled)
