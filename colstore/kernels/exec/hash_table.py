"""The hash table: open addressing with linear probing, from keys of a few words to dense ids.

A slot is the key's words and then its id plus one; zero there marks it empty. The number of slots
is a power of two, and a key's home is the top bits of its hash. Rows are hashed a block ahead of
their probes, so that the cache misses overlap.
"""

import cython
from cython.cimports.colstore.kernels.common.hashing import long_hash, mix, pointers_to, short_word
from cython.cimports.colstore.kernels.common.machine import bit_width, load32, prefetch, store32
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcmp, memcpy

Words = cython.typedef(cython.pointer[cython.const[uint64_t]])
Table = cython.struct(slots=cython.pointer[uint64_t], mask=uint64_t, shift=cython.int)


@cython.cfunc
@cython.exceptval(check=False)
def _table(slots: uint64_t[::1], width: int64_t) -> Table:
    count: uint64_t = slots.shape[0] // (width + 1)
    return Table(slots=cython.address(slots[0]), mask=count - 1, shift=65 - bit_width(count))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _fetch_homes(
    table: Table,
    width: int64_t,
    keys: cython.pointer[Words],
    start: int64_t,
    stop: int64_t,
    homes: cython.pointer[uint64_t],
) -> cython.void:
    row: int64_t
    w: int64_t
    state: uint64_t
    for row in range(start, stop):
        state = 0
        for w in range(width):
            state = mix(state, keys[w][row])
        state >>= table.shift
        homes[row - start] = state
        prefetch(table.slots + state * (width + 1))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _probe(
    table: Table, width: int64_t, keys: cython.pointer[Words], row: int64_t, at: uint64_t
) -> cython.pointer[uint64_t]:
    """The slot that holds the row's key, or the empty one where it belongs."""
    w: int64_t
    differs: uint64_t
    while True:
        slot = table.slots + at * (width + 1)
        differs = 0
        for w in range(width):
            differs |= slot[w] ^ keys[w][row]
        if (differs == 0) | (slot[width] == 0):
            return slot
        at = (at + 1) & table.mask


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _insert(
    table: Table,
    width: int64_t,
    keys: cython.pointer[Words],
    row: int64_t,
    stop: int64_t,
    count: cython.pointer[int64_t],
    ids: cython.pointer[int32_t],
    firsts: cython.pointer[int32_t],
) -> int64_t:
    homes = cython.declare(uint64_t[64])
    used: int64_t = count[0]
    added: int64_t = 0
    half: int64_t = table.mask >> 1
    end: int64_t
    i: int64_t
    w: int64_t
    held: uint64_t
    while row < stop and used + added + 64 <= half:
        end = min(row + 64, stop)
        _fetch_homes(table, width, keys, row, end, homes)
        for i in range(row, end):
            slot = _probe(table, width, keys, i, homes[i - row])
            held = slot[width]
            if held == 0:
                for w in range(width):
                    slot[w] = keys[w][i]
                firsts[added] = i
                added += 1
                held = used + added
                slot[width] = held
            ids[i] = held - 1
        row = end
    count[0] = used + added
    return row


def insert(
    slots: uint64_t[::1],
    count: int64_t,
    words: list,
    start: int64_t,
    ids: int32_t[::1],
    firsts: int32_t[::1],
) -> tuple:
    """Give rows from `start` their ids, until the table is half full. `firsts` gets the rows that
    brought a new key. Returns the next row and the new count of keys."""
    width: int64_t = len(words)
    table = _table(slots, width)
    keys = pointers_to(words)
    stop: int64_t = ids.shape[0]
    out = cython.address(ids[0])
    new = cython.address(firsts[0])
    with cython.nogil:
        # A constant width lets the compiler unroll the common cases.
        if width == 1:
            start = _insert(table, 1, keys, start, stop, cython.address(count), out, new)
        elif width == 2:
            start = _insert(table, 2, keys, start, stop, cython.address(count), out, new)
        else:
            start = _insert(table, width, keys, start, stop, cython.address(count), out, new)
    free(keys)
    return start, count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find(
    table: Table,
    width: int64_t,
    keys: cython.pointer[Words],
    stop: int64_t,
    ids: cython.pointer[int32_t],
) -> cython.void:
    homes = cython.declare(uint64_t[64])
    row: int64_t = 0
    end: int64_t
    i: int64_t
    while row < stop:
        end = min(row + 64, stop)
        _fetch_homes(table, width, keys, row, end, homes)
        for i in range(row, end):
            ids[i] = _probe(table, width, keys, i, homes[i - row])[width] - 1
        row = end


def find(slots: uint64_t[::1], words: list, ids: int32_t[::1]) -> None:
    """Each row's id, or -1."""
    width: int64_t = len(words)
    table = _table(slots, width)
    keys = pointers_to(words)
    out = cython.address(ids[0])
    with cython.nogil:
        if width == 1:
            _find(table, 1, keys, ids.shape[0], out)
        elif width == 2:
            _find(table, 2, keys, ids.shape[0], out)
        else:
            _find(table, width, keys, ids.shape[0], out)
    free(keys)


def rehash(old: uint64_t[::1], old_width: int64_t, new: uint64_t[::1], width: int64_t) -> None:
    """Move every key into the zeroed slots `new`, padded with zero words to `width`."""
    table = _table(new, width)
    i: int64_t
    w: int64_t
    at: uint64_t
    with cython.nogil:
        for i in range(old.shape[0] // (old_width + 1)):
            slot = cython.address(old[i * (old_width + 1)])
            if slot[old_width] == 0:
                continue
            at = 0
            for w in range(width):
                at = mix(at, slot[w] if w < old_width else 0)
            at >>= table.shift
            while table.slots[at * (width + 1) + width] != 0:
                at = (at + 1) & table.mask
            for w in range(old_width):
                table.slots[at * (width + 1) + w] = slot[w]
            table.slots[at * (width + 1) + width] = slot[old_width]


def intern(
    slots: uint64_t[::1],
    arena: uint8_t[::1],
    used: int64_t,
    adds: cython.bint,
    data: cython.const[uint8_t][::1],
    offsets: cython.const[int32_t][::1],
    words: uint64_t[::1],
) -> tuple:
    """One word per string, equal only for equal strings. A short string is its own word. A long
    one is kept in `arena` after its length, and its word is its place there with the top bit set.
    An unknown string is added if `adds`, for which the caller makes room, and is all ones if not.
    Returns the arena's bytes in use, and how many strings were added."""
    table = _table(slots, 1)
    text = cython.address(data[0])
    kept = cython.address(arena[0])
    homes = cython.declare(uint64_t[64])
    top: uint64_t = cython.cast(uint64_t, 1) << 63
    added: int64_t = 0
    row: int64_t = 0
    end: int64_t
    i: int64_t
    size: int64_t
    longest: int64_t
    at: uint64_t
    place: uint64_t
    with cython.nogil:
        while row < words.shape[0]:
            end = min(row + 64, words.shape[0])
            longest = 0
            for i in range(row, end):
                size = offsets[i + 1] - offsets[i]
                if size < 8:
                    words[i] = short_word(text + offsets[i], size, data.shape[0] - offsets[i])
                else:
                    longest = size
                    words[i] = long_hash(text + offsets[i], size)
                    homes[i - row] = mix(0, words[i]) >> table.shift
                    prefetch(table.slots + 2 * homes[i - row])
            for i in range(row, end if longest else row):
                size = offsets[i + 1] - offsets[i]
                if size < 8:
                    continue
                at = homes[i - row]
                while True:
                    place = table.slots[2 * at + 1]
                    if place == 0 or (
                        table.slots[2 * at] == words[i]
                        and load32(kept + place - 4) == size
                        and memcmp(kept + place, text + offsets[i], size) == 0
                    ):
                        break
                    at = (at + 1) & table.mask
                if place == 0 and adds:
                    store32(kept + used, size)
                    place = used + 4
                    memcpy(kept + place, text + offsets[i], size)
                    used = place + size
                    table.slots[2 * at] = words[i]
                    table.slots[2 * at + 1] = place
                    added += 1
                words[i] = top | place if place else ~place
            row = end
    return used, added
