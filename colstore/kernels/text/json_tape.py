"""The JSON tokenizer: checks a block of records and writes their tape (see json_tokens.pxd).

Keys are numbered as they are first met. The text must end in a line end, and be followed by 64
readable bytes.
"""

# ruff: noqa: F821
import cython
from cython.cimports.colstore.kernels.text.characters import (
    BACKSLASH,
    CARRIAGE_RETURN,
    COMMA,
    LINE_FEED,
    QUOTE,
)
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t

FAULTS = {
    NOT_JSON: "is not valid JSON",
    NOT_AN_OBJECT: "is not a JSON object, as each row must be",
    TOO_DEEP: f"is nested more than {MAX_DEPTH} deep",
    LONE_SURROGATE: "has half of a surrogate pair, which UTF-8 cannot hold",
}
OUT_OF_KEYS = KEYS_FULL


def last_object_end(data: cython.const[uint8_t][::1]) -> int:
    """Where the last whole object ends, or 0: for records that are not one to a line."""
    text = cython.address(data[0])
    size: int64_t = data.shape[0]
    depth: int64_t = 0
    end: int64_t = 0
    at: int64_t = 0
    with cython.nogil:
        while at < size:
            if text[at] == QUOTE:
                at += 1
                while at < size and text[at] != QUOTE:
                    at += 1 + (text[at] == BACKSLASH)
            elif text[at] == ord("{"):
                depth += 1
            elif text[at] == ord("}"):
                depth -= 1
                end = at + 1 if depth <= 0 else end
            at += 1
    return end


def scan(
    data: cython.const[uint8_t][::1],
    is_lines: cython.bint,
    is_array: cython.bint,
    lenient: cython.bint,
    tape: int32_t[::1],
    rows: int32_t[::1],
    slots: int32_t[::1],
    keys: int32_t[::1],
) -> tuple:
    """Returns (rows, keys, bad lines, fault, the place of the fault).

    `tape` needs a token, and `rows` an entry, for every two bytes and 64 more. `rows` gets each
    record's token, or -1 for a bad line if `lenient`. `slots` are zeros, a power of two of them,
    and `keys` is as long. The fault is 0, OUT_OF_KEYS or one of FAULTS.
    """
    s = cython.declare(Scanner)
    s.text, s.last, s.is_lines = cython.address(data[0]), data.shape[0] - 1, is_lines
    s.tape, s.tokens = cython.cast(cython.pointer[Token], cython.address(tape[0])), 0
    s.slots, s.mask = cython.address(slots[0]), slots.shape[0] - 1
    s.keys, s.key_count = cython.address(keys[0]), 0
    s.fault, s.fault_at = SOUND, 0
    count: int64_t = 0
    bad: int64_t = 0
    at: int64_t = 0
    end: int64_t
    with cython.nogil:
        while at <= s.last:
            if s.text[at] in b" \t\r\n" or (is_array and s.text[at] == COMMA):
                at += 1
                continue
            rows[count] = s.tokens
            end = scan_record(cython.address(s), at)
            if end >= 0 and s.text[at] != ord("{"):
                end = refuse(cython.address(s), NOT_AN_OBJECT, at)
            if end < 0:
                if not (lenient and is_lines) or s.fault == KEYS_FULL:
                    break
                s.tokens, s.fault, rows[count], bad, end = rows[count], SOUND, -1, bad + 1, at
                while s.text[end] != LINE_FEED and s.text[end] != CARRIAGE_RETURN:
                    end += 1
            count, at = count + 1, end
    return count, s.key_count, bad, s.fault, s.fault_at
