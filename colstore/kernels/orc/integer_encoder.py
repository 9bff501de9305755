"""The encoder for ORC's integer RLE v2, whose layout is in integer_decoder.py.

The format leaves choices to the writer, which a `Style` makes: whether widths keep to whole bytes,
whether PATCHED_BASE runs are used, and how long a repeat must be to get a run of its own.
"""

import cython
from cython.cimports.colstore.kernels.common.machine import (
    Target,
    bit_width,
    store64,
    swap64,
    zigzag,
)
from cython.cimports.colstore.kernels.common.varints import store_varint
from cython.cimports.colstore.kernels.orc.format import (
    DELTA_RUN,
    DIRECT_RUN,
    LONGEST_RUN,
    LONGEST_SHORT_REPEAT,
    PATCHED_BASE_RUN,
    RUN_ROOM,
    SHORTEST_REPEAT,
)
from cython.cimports.colstore.kernels.orc.integers import (
    decoded_width,
    find_extremes,
    fixed_width,
    width_code,
)
from cython.cimports.colstore.kernels.orc.writing import Style, room_for_runs
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t

Values = cython.typedef(cython.pointer[cython.const[int64_t]])
Fields = cython.typedef(cython.pointer[uint64_t])

# A patch list holds 31 entries, and long gaps may need two of them as fillers.
MOST_OUTLIERS = cython.declare(cython.const[int64_t], 29)
LONGEST_GAP = cython.declare(cython.const[int64_t], 255)
GAP_BITS = cython.declare(cython.const[int64_t], 12)  # About what a patch takes besides its value.
# Wider values would leave no room for a patch's gap, or for the base's sign.
WIDEST_PATCHED = cython.declare(cython.const[int64_t], 54)
BREAK_BITS = cython.declare(cython.const[int64_t], 40)  # About what it costs to end a run early.


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _header(kind: int64_t, code: int64_t, count: int64_t, out: Target) -> Target:
    out[0] = cython.cast(uint8_t, kind << 6 | code << 1 | (count - 1) >> 8)
    out[1] = cython.cast(uint8_t, count - 1)
    return out + 2


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _width(bits: int64_t, style: Style) -> int64_t:
    if not style.is_aligned:
        return fixed_width(bits)
    return max(bits, 1) if bits <= 2 else 4 if bits <= 4 else (bits + 7) & ~7


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pack(fields: Fields, count: int64_t, width: int64_t, out: Target) -> Target:
    """Big-endian bit fields. Writes up to 8 bytes too many, and 8 fields."""
    word: uint64_t = 0
    held: int64_t = 0
    at: int64_t = 0
    group: int64_t
    i: int64_t
    if width == 8:
        for i in range(count):
            out[i] = cython.cast(uint8_t, fields[i])
    elif width == 16:
        for i in range(count):
            out[2 * i] = cython.cast(uint8_t, fields[i] >> 8)
            out[2 * i + 1] = cython.cast(uint8_t, fields[i])
    elif width < 8:
        for i in range(8):
            fields[count + i] = 0
        for group in range((count + 7) >> 3):
            for i in range(8):
                word = word << width | fields[8 * group + i]
            store64(out + group * width, swap64(word << (64 - 8 * width)))
    elif width & 7 == 0:
        for i in range(count):
            store64(out + i * (width >> 3), swap64(fields[i] << (64 - width)))
    else:
        for i in range(count):
            word = word << width | fields[i]
            held += width
            store64(out + at, swap64(word << (64 - held)))
            at += held >> 3
            held &= 7
    return out + ((count * width + 7) >> 3)


def encode_repeat(value: int64_t, count: int64_t, style: Style, out: Target) -> Target:
    stored: uint64_t = zigzag(value) if style.is_signed else cython.cast(uint64_t, value)
    size: int64_t = (bit_width(stored | 1) + 7) >> 3
    while count > LONGEST_SHORT_REPEAT:
        out = store_varint(
            store_varint(_header(DELTA_RUN, 0, min(count, LONGEST_RUN), out), stored), 0
        )
        count -= LONGEST_RUN
    if count >= SHORTEST_REPEAT:
        out[0] = cython.cast(uint8_t, (size - 1) << 3 | (count - SHORTEST_REPEAT))
        store64(out + 1, swap64(stored << (64 - 8 * size)))
        return out + 1 + size
    if count > 0:
        fields = cython.declare(uint64_t[16])
        fields[0] = fields[1] = stored
        out = _pack(fields, count, 8 * size, _header(DIRECT_RUN, width_code(8 * size), count, out))
    return out


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _delta(values: Values, count: int64_t, limit: int64_t, style: Style, out: Target) -> Target:
    """A DELTA run if the values are monotonic and it takes under `limit` bits, else NULL."""
    direction: int64_t = 1 if values[count - 1] > values[0] else -1
    steps = cython.declare(uint64_t[RUN_ROOM])
    lead: int64_t = 0
    step: int64_t
    seen: int64_t = 0
    varied: int64_t = 0
    i: int64_t
    # The first step gives the direction, so it cannot be zero.
    while values[lead + 1] == values[0]:
        lead += 1
    first: int64_t = (values[lead + 1] - values[lead]) * direction
    for i in range(lead + 2, count):
        step = (values[i] - values[i - 1]) * direction
        if step < 0:
            return cython.NULL
        steps[i - lead - 2] = step
        seen |= step
        varied |= step ^ first
    count -= lead
    base: uint64_t = (
        zigzag(values[lead]) if style.is_signed else cython.cast(uint64_t, values[lead])
    )
    # Width code 0 means a fixed step, so there is no width of 1.
    width: int64_t = max(2, _width(bit_width(seen), style)) if varied else 0
    head: int64_t = 8 * (2 + bit_width(base) // 7 + (bit_width(first) + 1) // 7)
    if first < 0 or count < 3 or (count - 2) * width + head * (3 if lead else 1) >= limit:
        return cython.NULL
    out = _header(DELTA_RUN, width_code(width), count, encode_repeat(values[0], lead, style, out))
    out = store_varint(store_varint(out, base), zigzag(first * direction))
    return _pack(steps, count - 2, width, out) if width else out


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _count_wider(fields: Fields, count: int64_t, width: int64_t) -> int64_t:
    wider: int64_t = 0
    i: int64_t
    for i in range(count):
        wider += (fields[i] >> width) != 0
    return wider


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _patched_base(
    values: Values,
    count: int64_t,
    base: int64_t,
    bits: int64_t,
    limit: int64_t,
    style: Style,
    out: Target,
) -> Target:
    """A PATCHED_BASE run if it takes under `limit` bits, else NULL. `bits` hold value - base."""
    fields = cython.declare(uint64_t[RUN_ROOM])
    entries = cython.declare(uint64_t[40])
    i: int64_t
    for i in range(count):
        fields[i] = values[i] - base
    width: int64_t = _width(bits, style)
    cost: int64_t = count * width + 8
    narrower: int64_t
    outliers: int64_t
    code: int64_t
    for code in range(width_code(width) - 1, -1, -1):
        narrower = decoded_width(code)
        if _width(narrower, style) != narrower:
            continue
        outliers = _count_wider(fields, count, narrower)
        if outliers > MOST_OUTLIERS:
            break
        if count * narrower + outliers * (bits - narrower + GAP_BITS) < cost:
            width, cost = narrower, count * narrower + outliers * (bits - narrower + GAP_BITS)
    magnitude: uint64_t = -base if base < 0 else base
    base_bytes: int64_t = (bit_width(magnitude) + 8) >> 3
    if cost + 8 * (2 + base_bytes) >= limit:
        return cython.NULL

    patch_width: int64_t = fixed_width(bits - width)
    patch_count: int64_t = 0
    previous: int64_t = 0
    if width < bits:
        for i in range(count):
            if fields[i] >> width:
                while i - previous > LONGEST_GAP:
                    entries[patch_count] = cython.cast(uint64_t, LONGEST_GAP) << patch_width
                    patch_count += 1
                    previous += LONGEST_GAP
                entries[patch_count] = (i - previous) << patch_width | fields[i] >> width
                fields[i] ^= fields[i] >> width << width
                patch_count += 1
                previous = i
    else:
        # Readers need one entry, so patch the first value with no bits.
        entries[0] = 0
        patch_count = 1
    gaps: uint64_t = 1
    for i in range(patch_count):
        gaps |= entries[i] >> patch_width
    out = _header(PATCHED_BASE_RUN, width_code(width), count, out)
    out[0] = cython.cast(uint8_t, (base_bytes - 1) << 5 | width_code(patch_width))
    out[1] = cython.cast(uint8_t, (bit_width(gaps) - 1) << 5 | patch_count)
    store64(out + 2, swap64(magnitude << (64 - 8 * base_bytes)))
    out[2] |= 0x80 if base < 0 else 0
    out = _pack(fields, count, width, out + 2 + base_bytes)
    return _pack(entries, patch_count, fixed_width(bit_width(gaps) + patch_width), out)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _literals(values: Values, count: int64_t, style: Style, out: Target) -> Target:
    """Up to LONGEST_RUN values, as whichever kind of run is shortest."""
    low: int64_t = 0
    high: int64_t = 0
    i: int64_t
    find_extremes(values, count, cython.address(low), cython.address(high))
    if low == high:
        return encode_repeat(low, count, style, out)
    widest: uint64_t = low | high
    if style.is_signed:
        widest = zigzag(low) | zigzag(high)
    width: int64_t = _width(bit_width(widest), style)
    end: Target = cython.NULL
    if high - low > 0 and (style.is_signed or low >= 0):
        if min(values[0], values[count - 1]) == low and max(values[0], values[count - 1]) == high:
            end = _delta(values, count, count * width, style, out)
        if not end and style.is_patched and bit_width(widest) <= WIDEST_PATCHED:
            # A base that seldom changes leaves the codec the same bytes for the same values.
            if style.is_aligned and high - low >= 64:
                low &= ~63
            end = _patched_base(
                values, count, low, bit_width(high - low), count * width, style, out
            )
    if end:
        return end
    fields = cython.declare(uint64_t[RUN_ROOM])
    for i in range(count):
        fields[i] = zigzag(values[i]) if style.is_signed else cython.cast(uint64_t, values[i])
    return _pack(fields, count, width, _header(DIRECT_RUN, width_code(width), count, out))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _all_literals(values: Values, count: int64_t, style: Style, out: Target) -> Target:
    while count > 0:
        out = _literals(values, min(count, LONGEST_RUN), style, out)
        values, count = values + LONGEST_RUN, count - LONGEST_RUN
    return out


def encode_runs(values: Values, count: int64_t, style: Style, out: Target) -> Target:
    """`out` needs `room_for_runs(count)` bytes. Returns where the runs end."""
    varying: uint64_t = 1
    at: int64_t
    for at in range(min(count, 256)):
        varying |= zigzag(values[at] - values[0])
    least: int64_t = max(style.least_repeat, SHORTEST_REPEAT + BREAK_BITS // bit_width(varying))
    # A repeat that long covers two neighbouring probes.
    stride: int64_t = least >> 1
    done: int64_t = 0
    first: int64_t
    last: int64_t
    value: int64_t
    at = 0
    while at + stride < count:
        value = values[at]
        if (
            (value ^ values[at + stride])
            | (value ^ values[at + 1])
            | (value ^ values[at + (stride >> 1)])
            | (value ^ values[at + stride - 1])
        ):
            at += stride
            continue
        first = last = at
        while first > done and values[first - 1] == value:
            first -= 1
        while last < count and values[last] == value:
            last += 1
        if last - first >= least:
            out = _all_literals(values + done, first - done, style, out)
            out = encode_repeat(value, last - first, style, out)
            done = last
        at = last
    return _all_literals(values + done, count - done, style, out)


def encode_alone(values: cython.const[int64_t][::1], style: dict) -> bytes:
    """One run of values in a given style, which no file's writer can be made to choose."""
    out: bytearray = bytearray(room_for_runs(values.shape[0]))
    start: Target = out
    return start[: encode_runs(cython.address(values[0]), values.shape[0], style, start) - start]
