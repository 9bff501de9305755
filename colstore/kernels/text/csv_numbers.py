"""Measures a column of numbers written as -?digits[.digits][e[+-]digits]."""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t

_ZERO = cython.declare(cython.const[uint8_t], 48)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _digits(text: cython.pointer[cython.const[uint8_t]], at: int64_t, end: int64_t) -> int64_t:
    start: int64_t = at
    while at < end and cython.cast(uint8_t, text[at] - _ZERO) < 10:
        at += 1
    return at - start


def measure(data: cython.const[uint8_t][::1], offsets: cython.const[int32_t][::1]) -> tuple:
    """(numbers, most whole digits, most fraction digits, most digits, any with an exponent).

    Empty values are passed over. `numbers` is -1 at anything else, or at a leading zero as in 007.
    """
    text = cython.address(data[0])
    numbers: int64_t = 0
    most_whole: int64_t = 0
    most_fraction: int64_t = 0
    most: int64_t = 0
    exponent: cython.bint = False
    whole: int64_t
    fraction: int64_t
    power: int64_t
    at: int64_t
    end: int64_t
    i: int64_t
    with cython.nogil:
        for i in range(offsets.shape[0] - 1):
            at, end = offsets[i], offsets[i + 1]
            if at == end:
                continue
            at += text[at] == ord("-")
            whole, fraction, power = _digits(text, at, end), 0, 1
            if whole > 1 and text[at] == _ZERO:
                power = 0
            at += whole
            if at < end and text[at] == ord("."):
                fraction = _digits(text, at + 1, end)
                at += 1 + fraction if fraction else 0
            if power and at + 1 < end and text[at] | 32 == ord("e"):
                at += 1 + (text[at + 1] == ord("-") or text[at + 1] == ord("+"))
                power = _digits(text, at, end)
                at += power
                exponent = True
            if at != end or whole + fraction == 0 or power == 0 or power > 3:
                numbers = -1
                break
            numbers += 1
            most_whole, most_fraction = max(most_whole, whole), max(most_fraction, fraction)
            most = max(most, whole + fraction)
    return numbers, most_whole, most_fraction, most, exponent
