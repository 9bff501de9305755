"""Strings and binary values in Hive text: escapes and base64, in both directions.

The parser follows `parse`, and fills the `out` and `offsets` of a string array. Its `out`
needs 32 bytes more than `measure` gives.
"""

import cython
from cython.cimports.colstore.kernels.text.characters import CARRIAGE_RETURN, LINE_FEED
from cython.cimports.colstore.kernels.text.digits import is_null, look_ahead
from cython.cimports.colstore.kernels.text.verdicts import ABSENT, ALTERED, EXACT
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t
from cython.cimports.libc.string import memcpy, memset

ALPHABET = cython.declare(
    cython.p_const_uchar, b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
)
_PADDING = cython.declare(cython.const[uint8_t], 64)
_BLANK = cython.declare(cython.const[uint8_t], 65)
_NOT_BASE64 = cython.declare(cython.const[uint8_t], 66)
# Each byte's six bits in either alphabet, or else one of the above.
SEXTETS = cython.declare(uint8_t[256])
memset(SEXTETS, _NOT_BASE64, 256)
for _sextet in range(64):
    SEXTETS[ALPHABET[_sextet]] = _sextet
for _byte, _sextet in zip(b"-_= \t\r\n", (62, 63, _PADDING, *[_BLANK] * 4), strict=True):
    SEXTETS[_byte] = _sextet


def measure(starts: cython.const[int32_t][::1], stops: cython.const[int32_t][::1]) -> int:
    """The bytes in all the fields."""
    total: int32_t = 0
    i: int64_t
    with cython.nogil:
        for i in range(starts.shape[0]):
            total += max(stops[i] - starts[i] - 1, 0)
    return total


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _unescape(
    text: cython.p_const_uchar, length: int64_t, escape: uint8_t, out: cython.p_uchar
) -> int64_t:
    at: int64_t = 0
    filled: int64_t = 0
    byte: uint8_t
    while at < length:
        byte = text[at]
        at += 1
        if byte == escape and at < length:
            byte = (
                LINE_FEED
                if text[at] == ord("n")
                else CARRIAGE_RETURN
                if text[at] == ord("r")
                else text[at]
            )
            at += 1
        out[filled] = byte
        filled += 1
    return filled


def parse_strings(
    data: cython.const[uint8_t][::1],
    starts: cython.const[int32_t][::1],
    stops: cython.const[int32_t][::1],
    marker: cython.const[uint8_t][::1],
    escape: cython.int,
    is_base64: cython.bint,
    out: uint8_t[::1],
    offsets: int32_t[::1],
    verdicts: uint8_t[::1],
) -> int:
    """Copy each field, undoing base64, or else `escape` unless that is -1."""
    base = cython.address(data[0])
    null = cython.address(marker[0])
    null_length: int64_t = marker.shape[0]
    wide_until: int64_t = data.shape[0] - 32
    first = cython.address(out[0])
    filled: int64_t = 0
    seen: cython.int = 0
    verdict: cython.int
    i: int64_t
    length: int64_t
    with cython.nogil:
        offsets[0] = 0
        for i in range(starts.shape[0]):
            look_ahead(base, cython.address(starts[0]), i, starts.shape[0])
            text = base + starts[i]
            length = stops[i] - starts[i] - 1
            verdict = EXACT
            if is_null(text, length, null, null_length):
                verdict = ABSENT
                length = 0
            elif is_base64:
                length = _decode(text, length, first + filled, cython.address(verdict))
            elif escape >= 0:
                length = _unescape(text, length, escape, first + filled)
            elif length <= 64 and stops[i] <= wide_until:
                memcpy(first + filled, text, 32)
                memcpy(first + filled + max(length - 32, 0), text + max(length - 32, 0), 32)
            else:
                memcpy(first + filled, text, length)
            filled += length
            offsets[i + 1] = filled
            verdicts[i] = verdict
            seen |= 1 << verdict
    return seen


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _decode(
    text: cython.p_const_uchar, length: int64_t, out: cython.p_uchar, verdict: cython.p_int
) -> int64_t:
    """Decode as leniently as Hive. What is not base64, or decodes to nothing, is taken as it is.

    A field is ALTERED if some of its bits are dropped.
    """
    held: uint32_t = 0
    bits: cython.int = 0
    filled: int64_t = 0
    padded: cython.bint = False
    dropped: cython.bint = False
    sextet: uint8_t
    i: int64_t
    for i in range(length):
        sextet = SEXTETS[text[i]]
        if sextet < _PADDING and not padded:
            held = held << 6 | sextet
            bits += 6
            if bits >= 8:
                bits -= 8
                out[filled] = held >> bits
                filled += 1
        elif sextet == _NOT_BASE64:
            filled = 0
            break
        else:
            padded |= sextet == _PADDING
            dropped |= sextet < _PADDING
    if filled == 0:
        memcpy(out, text, length)
        return length
    if dropped or bits == 6 or held & ((1 << bits) - 1) != 0:
        verdict[0] = ALTERED
    return filled


def format_binary(
    data: cython.const[uint8_t][::1],
    bounds: cython.const[int32_t][::1],
    out: uint8_t[::1],
    offsets: int32_t[::1],
) -> None:
    """Padded base64. `out` needs 4 bytes for every 3, and 4 more for each value."""
    end = cython.address(out[0])
    held: uint32_t
    i: int64_t
    at: int64_t
    left: int64_t
    with cython.nogil:
        offsets[0] = 0
        for i in range(bounds.shape[0] - 1):
            for at in range(bounds[i], bounds[i + 1], 3):
                left = bounds[i + 1] - at
                held = data[at] << 16
                held |= (data[at + 1] << 8 if left > 1 else 0) | (data[at + 2] if left > 2 else 0)
                end[0] = ALPHABET[held >> 18]
                end[1] = ALPHABET[held >> 12 & 63]
                end[2] = ALPHABET[held >> 6 & 63] if left > 1 else ord("=")
                end[3] = ALPHABET[held & 63] if left > 2 else ord("=")
                end += 4
            offsets[i + 1] = end - cython.address(out[0])


def escape_strings(
    data: cython.const[uint8_t][::1],
    bounds: cython.const[int32_t][::1],
    marker: cython.const[uint8_t][::1],
    escape: uint8_t,
    escaped: cython.const[uint8_t][::1],
    out: uint8_t[::1],
    offsets: int32_t[::1],
) -> None:
    """Put `escape` before each byte that is flagged in the 256 of `escaped`, and once in a value
    that would be taken for `marker`. `out` needs twice the input's bytes.
    """
    base = cython.address(data[0])
    end = cython.address(out[0])
    disguise: cython.bint
    byte: uint8_t
    i: int64_t
    at: int64_t
    with cython.nogil:
        offsets[0] = 0
        for i in range(bounds.shape[0] - 1):
            disguise = is_null(
                base + bounds[i],
                bounds[i + 1] - bounds[i],
                cython.address(marker[0]),
                marker.shape[0],
            )
            for at in range(bounds[i], bounds[i + 1]):
                byte = base[at]
                if escaped[byte] or (disguise and byte != ord("n") and byte != ord("r")):
                    disguise = False
                    end[0] = escape
                    end += 1
                    byte = (
                        ord("n")
                        if byte == LINE_FEED
                        else ord("r")
                        if byte == CARRIAGE_RETURN
                        else byte
                    )
                end[0] = byte
                end += 1
            offsets[i + 1] = end - cython.address(out[0])
