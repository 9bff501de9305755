from enum import IntEnum

class Layout(IntEnum):
    NULLS = 0
    BOOLEANS = 1
    FIXED = 2
    STRINGS = 3
    LARGE_STRINGS = 4
    LIST = 5
    STRUCT = 6
    DENSE_UNION = 7
    VIEWS = 8
