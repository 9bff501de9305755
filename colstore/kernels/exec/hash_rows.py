"""Hash partitioning, runtime filters and join probes: moving rows by their keys.

Ids and row numbers come from these kernels and the hash table, never from a file.
"""

import cython
from cython.cimports.colstore.kernels.common.hashing import long_hash, mix, pointers_to, short_word
from cython.cimports.colstore.kernels.common.machine import get_bit, load64
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.stdlib import free

Integer = cython.fused_type(int32_t, int64_t)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _seeded_hash(
    text: cython.pointer[cython.const[uint8_t]], size: int64_t, seed: uint64_t
) -> uint64_t:
    """For eight bytes or more. With one round per word, some strings collide under every seed."""
    state: uint64_t = mix(seed, size)
    at: int64_t = 0
    while at < size:
        state = mix(mix(mix(state, load64(text + min(at, size - 8))), seed), 0)
        at += 8
    return state


def hash_strings(
    data: cython.const[uint8_t][::1],
    offsets: cython.const[int32_t][::1],
    seed: uint64_t,
    words: uint64_t[::1],
) -> None:
    """One word per string, the same in every process. Seed 0 is the quickest."""
    text = cython.address(data[0])
    i: int64_t
    size: int64_t
    with cython.nogil:
        for i in range(words.shape[0]):
            size = offsets[i + 1] - offsets[i]
            if size < 8:
                words[i] = short_word(text + offsets[i], size, data.shape[0] - offsets[i])
            elif seed:
                words[i] = _seeded_hash(text + offsets[i], size, seed)
            else:
                words[i] = long_hash(text + offsets[i], size)


def assign(words: list, seed: uint64_t, partitions: uint64_t, ids: int32_t[::1]) -> None:
    """Each row's partition. It is unrelated to the row's slot in a hash table, and to its partition
    under another seed."""
    width: int64_t = len(words)
    keys = pointers_to(words)
    out = cython.address(ids[0])
    i: int64_t
    w: int64_t
    state: uint64_t
    seed = mix(mix(1, seed), 1)
    with cython.nogil:
        for i in range(ids.shape[0]):
            state = mix(seed, keys[0][i])
            for w in range(1, width):
                state = mix(state, keys[w][i])
            out[i] = (mix(state, 0) >> 32) * partitions >> 32
    free(keys)


def group_rows(ids: cython.const[int32_t][::1], starts: int32_t[::1], rows: int32_t[::1]) -> None:
    """A stable counting sort: `rows[starts[g]:starts[g + 1]]` become the rows whose id is g.
    `starts` is zeroed, and two longer than there are ids."""
    counts = cython.address(starts[0])
    given = cython.address(ids[0])
    out = cython.address(rows[0])
    i: int64_t
    at: int32_t
    with cython.nogil:
        for i in range(ids.shape[0]):
            counts[given[i] + 2] += 1
        for i in range(2, starts.shape[0]):
            counts[i] += counts[i - 1]
        for i in range(ids.shape[0]):
            at = counts[given[i] + 1]
            counts[given[i] + 1] = at + 1
            out[at] = i


def append_digits(
    codes: cython.const[int32_t][::1],
    base: int32_t,
    digits: cython.const[int32_t][::1],
    out: int32_t[::1],
) -> None:
    """Each code with one more digit in the given base."""
    high = cython.address(codes[0])
    low = cython.address(digits[0])
    target = cython.address(out[0])
    i: int64_t
    with cython.nogil:
        for i in range(out.shape[0]):
            target[i] = high[i] * base + low[i]


def first_rows(
    codes: cython.const[int32_t][::1], seen: uint8_t[::1], firsts: int32_t[::1]
) -> int64_t:
    """The rows where a code first appears, and their count. `seen` is zeroed, one per code."""
    count: int64_t = 0
    i: int64_t
    with cython.nogil:
        for i in range(codes.shape[0]):
            if not seen[codes[i]]:
                seen[codes[i]] = 1
                firsts[count] = i
                count += 1
                if count == seen.shape[0]:
                    break
    return count


def fill_direct(table: int32_t[::1], low: int64_t, keys: cython.const[Integer][::1]) -> cython.bint:
    """Put each key's row at its distance from `low`, over -1. Returns whether all differ."""
    unused: int32_t = -1
    i: int64_t
    with cython.nogil:
        for i in range(keys.shape[0]):
            unused &= table[keys[i] - low]
            table[keys[i] - low] = i
    return unused < 0


def find_direct(
    table: cython.const[int32_t][::1],
    low: int64_t,
    keys: cython.const[Integer][::1],
    ids: int32_t[::1],
) -> None:
    """Look keys up in an array that starts at `low`. Its last entry stands for keys outside it."""
    entries = cython.address(table[0])
    given = cython.address(keys[0])
    out = cython.address(ids[0])
    last: uint64_t = table.shape[0] - 1
    i: int64_t
    with cython.nogil:
        for i in range(keys.shape[0]):
            out[i] = entries[min(cython.cast(uint64_t, given[i] - low), last)]


def set_bits(
    bits: uint8_t[::1], low: int64_t, shift: cython.int, keys: cython.const[Integer][::1]
) -> None:
    """Set each key's bit: its distance from `low`, or with a `shift` the top bits of its hash."""
    i: int64_t
    at: uint64_t
    with cython.nogil:
        for i in range(keys.shape[0]):
            at = mix(0, keys[i]) >> shift if shift else cython.cast(uint64_t, keys[i] - low)
            bits[at >> 3] |= 1 << (at & 7)


def select_set(
    bits: cython.const[uint8_t][::1],
    low: int64_t,
    shift: cython.int,
    keys: cython.const[Integer][::1],
    rows: int32_t[::1],
) -> int64_t:
    """The rows whose key's bit is set, and their count. With no `shift`, the last bit is clear."""
    held = cython.address(bits[0])
    given = cython.address(keys[0])
    out = cython.address(rows[0])
    last: uint64_t = 8 * bits.shape[0] - 1
    count: int64_t = 0
    i: int64_t
    with cython.nogil:
        if shift:
            for i in range(keys.shape[0]):
                out[count] = i
                count += get_bit(held, mix(0, given[i]) >> shift)
        else:
            for i in range(keys.shape[0]):
                out[count] = i
                count += get_bit(held, min(cython.cast(uint64_t, given[i] - low), last))
    return count


def select_found(ids: int32_t[::1], rows: int32_t[::1]) -> int64_t:
    """Move the ids that are not -1 to the front, with their rows in `rows`; returns their count."""
    given = cython.address(ids[0])
    out = cython.address(rows[0])
    count: int64_t = 0
    i: int64_t
    found: int32_t
    with cython.nogil:
        for i in range(ids.shape[0]):
            found = given[i]
            given[count] = found
            out[count] = i
            count += found >= 0
    return count


def pair_up(
    ids: cython.const[int32_t][::1],
    starts: cython.const[int32_t][::1],
    members: cython.const[int32_t][::1],
    row: int64_t,
    done: int64_t,
    probe_rows: int32_t[::1],
    build_rows: int32_t[::1],
) -> tuple:
    """Pair each row with the members of its group (see `group_rows`) until the outputs are full.
    It resumes at `row`, of whose pairs `done` are made. Returns those two and the count made."""
    room: int64_t = probe_rows.shape[0]
    count: int64_t = 0
    first: int64_t
    left: int64_t
    size: int64_t
    i: int64_t
    with cython.nogil:
        while row < ids.shape[0]:
            if ids[row] >= 0:
                first = starts[ids[row]] + done
                left = starts[ids[row] + 1] - first
                size = min(left, room - count)
                for i in range(size):
                    probe_rows[count + i] = row
                    build_rows[count + i] = members[first + i]
                count += size
                if size < left:
                    done += size
                    break
            row += 1
            done = 0
    return row, done, count
