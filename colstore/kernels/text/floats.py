"""Floats and doubles as Java reads and formats them, both from one table of powers of ten.

Reading multiplies the digits by a 128-bit power (Eisel and Lemire's method), and asks the C
library where that is too close to call. Formatting is Giulietti's Schubfach method, which gives the
closest of the shortest decimals that read back, with two digits at least, as Java does.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    bit_width,
    load32,
    load64,
    store32,
    store64,
    uint128,
)
from cython.cimports.colstore.kernels.text.characters import (
    LOWER_CASE,
    MINUS,
    PLUS,
    POINT,
    SPACE,
    ZERO,
)
from cython.cimports.colstore.kernels.text.digits import (
    append_digits,
    is_digit,
    is_null,
    look_ahead,
    put_number,
    read_exponent,
)
from cython.cimports.colstore.kernels.text.verdicts import ABSENT, ALTERED, EXACT, JUNK
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.stdlib import strtod, strtof
from cython.cimports.libc.string import memcmp, memcpy

# Entry e + 330 is 10^e, scaled by a power of two to exactly 128 bits and rounded up.
HIGH = cython.declare(uint64_t[661])
LOW = cython.declare(uint64_t[661])


def _fill_powers() -> None:
    power: object = 1
    for e in range(331):
        bits: object = power.bit_length()
        HIGH[330 - e], LOW[330 - e] = divmod(-(-(1 << 127 + bits) // power) % 2**128, 2**64)
        HIGH[330 + e], LOW[330 + e] = divmod(-(-(power << 128) >> bits), 2**64)
        power *= 10


_fill_powers()


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _times_power(value: uint64_t, e: int64_t) -> uint128:
    """The top 128 bits of the product of `value` and the table's 10^e."""
    wide: uint128 = value
    return wide * HIGH[e + 330] + (wide * LOW[e + 330] >> 64)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _log2_of_power(e: int64_t) -> int64_t:
    return e * 1741647 >> 19


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _nearest(digits: uint64_t, e: int64_t, fraction_bits: cython.int, bias: cython.int) -> int64_t:
    """The bits of the normal number nearest to digits * 10^e, or -1 if unsure."""
    if digits == 0:
        return 0
    if e < -330 or e > 330:
        return -1
    width: cython.int = bit_width(digits)
    top: uint64_t = cython.cast(uint64_t, _times_power(digits << (64 - width), e) >> 64)
    full: cython.int = top >> 63
    dropped: cython.int = 62 + full - fraction_bits
    half: uint64_t = cython.cast(uint64_t, 1) << (dropped - 1)
    rest: uint64_t = top & (2 * half - 1)
    exponent: int64_t = _log2_of_power(e) + width - 1 + full + bias
    if rest == half or rest == half - 1 or exponent < 1 or exponent >= 2 * bias:
        return -1
    # The leading bit, and any carry from rounding, add to the exponent.
    return ((exponent - 1) << fraction_bits) + cython.cast(int64_t, top >> dropped) + (rest > half)


def nearest_float(digits, exponent, width):
    """As `_nearest`, for a float of 4 or 8 bytes. floats.pxd has the types."""
    if width == 4:
        return _nearest(digits, exponent, 23, 127)
    return _nearest(digits, exponent, 52, 1023)


def ask_library(text, length, width):
    """The bits of any unsigned decimal or hexadecimal number, or -1 if it is none.

    The number is rewritten without its point, which the C library takes from the locale.
    """
    spelled = cython.declare(uint8_t[840])
    is_hex: cython.bint = length > 2 and text[0] == ZERO and text[1] | LOWER_CASE == ord("x")
    at: int64_t = 2 * is_hex
    first: int64_t = at + 1
    filled: int64_t = first
    shift: int64_t = 0
    exponent: int64_t = 0
    point: cython.bint = False
    any_digit: cython.bint = False
    memcpy(spelled, b"0x0", 3)
    while at < length:
        if text[at] == POINT and not point:
            point = True
        elif is_digit(text[at]) or (is_hex and ord("a") <= text[at] | LOWER_CASE <= ord("f")):
            any_digit = True
            shift -= point
            if filled == 800:
                # No tie between two doubles has this many digits, so only "more" matters.
                shift += 1
                if text[at] != ZERO:
                    spelled[799] = ord("1")
            elif filled > first or text[at] != ZERO:
                spelled[filled] = text[at]
                filled += 1
        else:
            break
        at += 1
    if at < length and text[at] | LOWER_CASE == (ord("p") if is_hex else ord("e")):
        at = read_exponent(text, at + 1, length, cython.address(exponent))
    elif is_hex:
        return -1
    if not any_digit or at < 0 or length - at != (at < length and text[at] in b"dDfF"):
        return -1
    exponent += shift * (4 if is_hex else 1)
    spelled[filled] = ord("p") if is_hex else ord("e")
    spelled[filled + 1] = MINUS if exponent < 0 else PLUS
    put_number(cython.address(spelled[filled + 2]), -exponent if exponent < 0 else exponent)[0] = 0
    if width == 4:
        single: cython.float = strtof(cython.cast(cython.p_char, spelled), cython.NULL)
        return load32(cython.address(single))
    double: cython.double = strtod(cython.cast(cython.p_char, spelled), cython.NULL)
    return load64(cython.address(double))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _usual_number(text: cython.p_const_uchar, length: int64_t, width: cython.int) -> int64_t:
    """The bits of an unsigned decimal of up to 19 significant digits, or -1 if unsure."""
    digits: uint64_t = 0
    exponent: int64_t = 0
    at: int64_t = append_digits(text, 0, length, False, cython.address(digits))
    count: int64_t = at
    point: int64_t = at
    if at == 0:
        return -1
    if at < length and text[at] == POINT:
        at += 1
        point = at
        if count == 1 and digits == 0:
            while at < length and text[at] == ZERO:
                at += 1
            count = point - at
        at = append_digits(text, at, length, True, cython.address(digits))
        count += at - point
    if count > 19 or (
        at < length
        and (
            text[at] | LOWER_CASE != ord("e")
            or read_exponent(text, at + 1, length, cython.address(exponent)) != length
        )
    ):
        return -1
    return nearest_float(digits, exponent - (at - point), width)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _parse(
    text: cython.p_const_uchar, length: int64_t, width: cython.int, bits: cython.pointer[uint64_t]
) -> cython.int:
    while length > 0 and text[0] <= SPACE:
        text += 1
        length -= 1
    while length > 0 and text[length - 1] <= SPACE:
        length -= 1
    if length == 0:
        return JUNK
    negative: uint64_t = text[0] == MINUS
    signed: cython.int = negative | (text[0] == PLUS)
    text += signed
    length -= signed
    verdict: cython.int = EXACT
    infinity: int64_t = 0x7F800000 if width == 4 else cython.cast(int64_t, 0x7FF) << 52
    magnitude: int64_t = _usual_number(text, length, width)
    if magnitude < 0:
        if length == 3 and memcmp(text, b"NaN", 3) == 0:
            magnitude = infinity | infinity >> 1
        elif length == 8 and memcmp(text, b"Infinity", 8) == 0:
            magnitude = infinity
        else:
            magnitude = ask_library(text, length, width)
            if magnitude < 0:
                return JUNK
            if magnitude == infinity:
                verdict = ALTERED
    bits[0] = magnitude | negative << (8 * width - 1)
    return verdict


def parse_floats(
    data: cython.const[uint8_t][::1],
    starts: cython.const[int32_t][::1],
    stops: cython.const[int32_t][::1],
    marker: cython.const[uint8_t][::1],
    width: cython.int,
    out: uint8_t[::1],
    verdicts: uint8_t[::1],
) -> int:
    """Floats of 4 or 8 bytes, in the manner of `parse`. Overflow is ALTERED to infinity."""
    base = cython.address(data[0])
    null = cython.address(marker[0])
    values = cython.address(out[0])
    seen: cython.int = 0
    verdict: cython.int
    i: int64_t
    length: int64_t
    bits: uint64_t
    with cython.nogil:
        for i in range(starts.shape[0]):
            look_ahead(base, cython.address(starts[0]), i, starts.shape[0])
            text = base + starts[i]
            length = stops[i] - starts[i] - 1
            bits = 0
            verdict = ABSENT
            if length != 0 and not is_null(text, length, null, marker.shape[0]):
                verdict = _parse(text, length, width, cython.address(bits))
            if width == 4:
                store32(values + 4 * i, bits)
            else:
                store64(values + 8 * i, bits)
            verdicts[i] = verdict
            seen |= 1 << verdict
    return seen


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _quarters(value: uint64_t, e: int64_t) -> uint64_t:
    """The product's whole part, made odd if the product is not whole."""
    product: uint128 = _times_power(value, e)
    return cython.cast(uint64_t, product >> 64) | (cython.cast(uint64_t, product) > 1)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _shortest(
    c: uint64_t, q: int64_t, lopsided: cython.bint, exponent: cython.pointer[int64_t]
) -> uint64_t:
    """The digits for c * 2^q, whose lower neighbour is half as far as its upper if `lopsided`."""
    k: int64_t = (q * 1262611 - (524031 if lopsided else 0)) >> 22
    shift: int64_t = q + _log2_of_power(-k) + 1
    lower: uint64_t = _quarters((4 * c - 2 + lopsided) << shift, -k) + (c & 1)
    middle: uint64_t = _quarters(4 * c << shift, -k)
    upper: uint64_t = _quarters((4 * c + 2) << shift, -k) - (c & 1)
    digits: uint64_t = middle >> 2
    if digits < 10:
        digits = _shortest(10 * c, q, False, exponent)
        exponent[0] -= 1
        return digits
    tens: uint64_t = digits // 10
    exponent[0] = k
    if digits >= 100 and (lower <= 40 * tens) != (40 * tens + 40 <= upper):
        exponent[0] += 1
        return tens + (lower > 40 * tens)
    if (lower <= 4 * digits) != (4 * digits + 4 <= upper):
        return digits + (lower > 4 * digits)
    return digits + (middle + (digits & 1) > 4 * digits + 2)


def shortest_digits(bits):
    """The fewest digits that read back as a positive, normal double."""
    leading: uint64_t = cython.cast(uint64_t, 1) << 52
    fraction: uint64_t = bits & (leading - 1)
    biased: int64_t = bits >> 52
    if biased == 0:
        return 0
    exponent: int64_t = 0
    digits: uint64_t = _shortest(
        fraction | leading, biased - 1075, fraction == 0 and biased > 1, cython.address(exponent)
    )
    while digits % 10 == 0:
        digits //= 10
    return digits


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _lay_out(
    out: cython.p_uchar, digits: uint64_t, exponent: int64_t, as_java: cython.bint
) -> cython.p_uchar:
    """Write digits * 10^exponent: plainly from 10^-6 to under 10^16, and else with an exponent.

    Java writes plainly only from 0.001 to under 10^7.
    """
    spelled = cython.declare(uint8_t[40])
    first = cython.address(spelled[0])
    count: int64_t = put_number(first, digits) - first
    whole: int64_t = count + exponent
    memcpy(first + count, b"0000000000000000", 16)
    while count > 8 and memcmp(first + count - 8, b"00000000", 8) == 0:
        count -= 8
    if count > 4 and memcmp(first + count - 4, b"0000", 4) == 0:
        count -= 4
    while first[count - 1] == ZERO:
        count -= 1
    if (-3 if as_java else -6) < whole <= 0:
        memcpy(out, b"0.000000", 8)
        memcpy(out + 2 - whole, first, 17)
        return out + 2 - whole + count
    point: int64_t = whole if 0 < whole <= (7 if as_java else 16) else 1
    memcpy(out, first, 16)
    out[point] = POINT
    memcpy(out + point + 1, first + point, 16)
    out += 1 + max(count, point + 1)
    if point == whole:
        return out
    memcpy(out, b"E-", 2)
    return put_number(out + 1 + (whole < 1), whole - 1 if whole > 0 else 1 - whole)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _format(
    out: cython.p_uchar,
    bits: uint64_t,
    fraction_bits: cython.int,
    bias: cython.int,
    as_java: cython.bint,
) -> cython.p_uchar:
    leading: uint64_t = cython.cast(uint64_t, 1) << fraction_bits
    fraction: uint64_t = bits & (leading - 1)
    biased: int64_t = bits >> fraction_bits & (2 * bias + 1)
    if biased > 2 * bias and fraction != 0:
        memcpy(out, b"NaN", 3)
        return out + 3
    out[0] = MINUS
    out += bits >> fraction_bits != cython.cast(uint64_t, biased)
    if biased > 2 * bias:
        memcpy(out, b"Infinity", 8)
        return out + 8
    if biased == 0 and fraction == 0:
        memcpy(out, b"0.0", 3)
        return out + 3
    exponent: int64_t = 0
    digits: uint64_t = _shortest(
        fraction | leading if biased != 0 else fraction,
        max(biased, 1) - bias - fraction_bits,
        fraction == 0 and biased > 1,
        cython.address(exponent),
    )
    return _lay_out(out, digits, exponent, as_java)


def format_floats(
    values: cython.const[uint8_t][::1],
    width: cython.int,
    out: uint8_t[::1],
    offsets: int32_t[::1],
    as_java: cython.bint = True,
) -> None:
    """Format floats of 4 or 8 bytes as Java's `toString` does, or with fewer exponents.

    `out` needs 32 bytes for each."""
    source = cython.address(values[0])
    first = cython.address(out[0])
    end = first
    i: int64_t
    with cython.nogil:
        offsets[0] = 0
        for i in range(offsets.shape[0] - 1):
            if width == 4:
                end = _format(end, load32(source + 4 * i), 23, 127, as_java)
            else:
                end = _format(end, load64(source + 8 * i), 52, 1023, as_java)
            offsets[i + 1] = end - first
