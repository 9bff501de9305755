# The JSON grammar (RFC 8259), for `json_tape`.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

from colstore.kernels.common.machine cimport load64, trailing_zeros
from colstore.kernels.text.characters cimport (
    BACKSLASH, CARRIAGE_RETURN, COLON, COMMA, LINE_FEED, LOWER_CASE, MINUS, PLUS, POINT, QUOTE,
    SPACE, TAB, ZERO,
)
from colstore.kernels.text.digits cimport is_digit
from colstore.kernels.text.json_tokens cimport (
    ARRAY, BOOLEAN, HIGH_SURROGATE, KIND_BITS, LOW_SURROGATE, NULL_VALUE, NUMBER, OBJECT, STRING,
    Token, read_hex,
)

cdef enum:
    MAX_DEPTH = 60

# Why a record is refused. `json_tape.FAULTS` has the words.
cdef enum:
    SOUND
    NOT_JSON
    NOT_AN_OBJECT
    TOO_DEEP
    LONE_SURROGATE
    KEYS_FULL

cdef struct Scanner:
    const uint8_t *text
    int64_t last  # The place of the text's last byte, which is a line end.
    bint is_lines
    Token *tape
    int32_t tokens
    int32_t *slots  # Open addressing: a key's number plus one.
    uint64_t mask
    int32_t *keys  # The start and the length of each distinct key, quotes included.
    int32_t key_count
    int fault
    int64_t fault_at


cdef inline int64_t refuse(Scanner *s, int fault, int64_t at) noexcept nogil:
    s.fault, s.fault_at = fault, at
    return -1


cdef inline int64_t skip_blanks(Scanner *s, int64_t at) noexcept nogil:
    cdef uint8_t byte = s.text[at]
    while byte <= SPACE and at < s.last and (
        byte == SPACE
        or byte == TAB
        or (not s.is_lines and (byte == LINE_FEED or byte == CARRIAGE_RETURN))
    ):
        at += 1
        byte = s.text[at]
    return at


cdef inline uint64_t string_stops(uint64_t word) noexcept nogil:
    """The first quote, backslash or control character among eight bytes has its top bit set."""
    cdef uint64_t ones = 0x0101010101010101ULL
    cdef uint64_t found = ((word ^ ones * QUOTE) - ones) | ((word ^ ones * BACKSLASH) - ones)
    return (found | (word - ones * SPACE)) & ~word & ones << 7


cdef inline int64_t scan_escape(Scanner *s, int64_t at) noexcept nogil:
    cdef const uint8_t *text = s.text + at
    if text[1] != ord("u"):
        return at + 2 if text[1] in b'"\\/bfnrt' else refuse(s, NOT_JSON, at)
    cdef int unit = read_hex(text + 2)
    if unit < 0:
        return refuse(s, NOT_JSON, at)
    if unit & ~0x7FF != HIGH_SURROGATE:
        return at + 6
    if unit < LOW_SURROGATE and text[6] == BACKSLASH and text[7] == ord("u"):
        if read_hex(text + 8) & ~0x3FF == LOW_SURROGATE:
            return at + 12
    return refuse(s, LONE_SURROGATE, at)


cdef inline int64_t scan_string(Scanner *s, int64_t at) noexcept nogil:
    """From its opening quote to past its closing one."""
    cdef uint64_t stops
    at += 1
    while at >= 0:
        stops = string_stops(load64(s.text + at))
        if not stops:
            at += 8
            continue
        at += trailing_zeros(stops) >> 3
        if s.text[at] == QUOTE:
            return at + 1
        if s.text[at] == LINE_FEED or s.text[at] == CARRIAGE_RETURN:
            return refuse(s, NOT_JSON, at)
        at = scan_escape(s, at) if s.text[at] == BACKSLASH else at + 1
    return -1


cdef inline int64_t skip_digits(const uint8_t *text, int64_t at) noexcept nogil:
    """Past one digit or more, or else -1."""
    if not is_digit(text[at]):
        return -1
    while is_digit(text[at]):
        at += 1
    return at


cdef inline int64_t scan_number(Scanner *s, int64_t start) noexcept nogil:
    """NaN and the infinities are no JSON, but Python writes them."""
    cdef const uint8_t *text = s.text
    cdef int64_t at = start + (text[start] == MINUS)
    if not is_digit(text[at]):
        if memcmp(text + at, b"Infinity", 8) == 0:
            return at + 8
        return at + 3 if memcmp(text + at, b"NaN", 3) == 0 else refuse(s, NOT_JSON, start)
    at = at + 1 if text[at] == ZERO else skip_digits(text, at)
    if text[at] == POINT:
        at = skip_digits(text, at + 1)
    if at >= 0 and text[at] | LOWER_CASE == ord("e"):
        at = skip_digits(text, at + 1 + (text[at + 1] == PLUS or text[at + 1] == MINUS))
    return at if at >= 0 else refuse(s, NOT_JSON, start)


cdef inline bint is_key(Scanner *s, int32_t key, int64_t at) noexcept nogil:
    """Whether the text at `at` begins with a known key. It reads no further than they agree."""
    cdef const uint8_t *known = s.text + s.keys[2 * key]
    cdef const uint8_t *text = s.text + at
    cdef int64_t left = s.keys[2 * key + 1]
    while left > 8:
        if load64(known) != load64(text):
            return False
        known, text, left = known + 8, text + 8, left - 8
    return (load64(known) ^ load64(text)) << (64 - 8 * left) == 0


cdef inline int32_t find_key(Scanner *s, int64_t at) noexcept nogil:
    """The number of the key at `at`, which gets the next one if it is new; or -1."""
    cdef int64_t end = scan_string(s, at) if s.text[at] == QUOTE else refuse(s, NOT_JSON, at)
    cdef uint64_t slot = 0
    cdef int64_t i
    if end < 0:
        return -1
    for i in range(at, end, 8):
        slot ^= load64(s.text + i) << 8 * max(i + 8 - end, 0)
        slot *= 0x9E3779B97F4A7C15ULL
        slot ^= slot >> 32
    while s.slots[slot & s.mask]:
        if is_key(s, s.slots[slot & s.mask] - 1, at):
            return s.slots[slot & s.mask] - 1
        slot += 1
    if <uint64_t>(2 * s.key_count) > s.mask:
        return refuse(s, KEYS_FULL, at)
    s.keys[2 * s.key_count], s.keys[2 * s.key_count + 1] = at, end - at
    s.key_count += 1
    s.slots[slot & s.mask] = s.key_count
    return s.key_count - 1


cdef inline int64_t scan_key(Scanner *s, int64_t at, int32_t *key) noexcept nogil:
    """Past a key and its colon. Most records repeat the first's keys in order, so try that."""
    key[0] += 1
    if key[0] >= s.key_count or not is_key(s, key[0], at):
        key[0] = find_key(s, at)
        if key[0] < 0:
            return -1
    at = skip_blanks(s, at + s.keys[2 * key[0] + 1])
    return at + 1 if s.text[at] == COLON else refuse(s, NOT_JSON, at)


cdef inline int64_t scan_record(Scanner *s, int64_t at) noexcept nogil:
    """Put one value on the tape, and return its end or -1."""
    cdef int32_t open_tokens[MAX_DEPTH]
    cdef int depth = 0
    cdef int32_t key = -1
    cdef int kind
    cdef uint8_t byte
    cdef Token *token
    while at >= 0:
        at = skip_blanks(s, at)
        token, byte = s.tape + s.tokens, s.text[at]
        s.tokens += 1
        token.start = at
        if byte == QUOTE:
            kind, at = STRING, scan_string(s, at)
        elif byte == ord("{") or byte == ord("["):
            kind, at = OBJECT if byte == ord("{") else ARRAY, skip_blanks(s, at + 1)
        elif byte == ord("t") and memcmp(s.text + at, b"true", 4) == 0:
            kind, at = BOOLEAN, at + 4
        elif byte == ord("f") and memcmp(s.text + at, b"false", 5) == 0:
            kind, at = BOOLEAN, at + 5
        elif byte == ord("n") and memcmp(s.text + at, b"null", 4) == 0:
            kind, at = NULL_VALUE, at + 4
        else:
            kind, at = NUMBER, scan_number(s, at)
        if at < 0:
            break
        token.tag = max(key, 0) << KIND_BITS | kind
        if kind == OBJECT or kind == ARRAY:
            if depth == MAX_DEPTH:
                return refuse(s, TOO_DEEP, at)
            open_tokens[depth] = s.tokens - 1
            depth += 1
            # Each closing bracket is two after its opening one in ASCII.
            if s.text[at] != byte + 2:
                at = scan_key(s, at, &key) if kind == OBJECT else at
                continue
        else:
            token.end, token.next = at, s.tokens
        while True:
            if depth == 0:
                return at
            at = skip_blanks(s, at)
            token = s.tape + open_tokens[depth - 1]
            byte = s.text[token.start]
            if s.text[at] == COMMA:
                at = scan_key(s, skip_blanks(s, at + 1), &key) if byte == ord("{") else at + 1
                break
            if s.text[at] != byte + 2:
                return refuse(s, NOT_JSON, at)
            at, depth = at + 1, depth - 1
            token.end, token.next = at, s.tokens
    return -1
