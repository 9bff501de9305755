# What a kernel made of a field. A kernel also returns the set of them, as `1 << verdict` bits.
cdef enum:
    EXACT
    # Hive cuts, rounds or rolls it over, and the result is that value.
    ALTERED
    # NULL: missing, the NULL marker, or empty where the type has no empty value.
    ABSENT
    # Not of the type. Hive gives NULL.
    JUNK
    # A timestamp beyond 64 bits of its unit.
    OUT_OF_RANGE
    # A timestamp finer than its unit.
    FLOORED
