# The ASCII characters that the text kernels look for.
cdef enum:
    TAB = 9
    LINE_FEED = 10
    CARRIAGE_RETURN = 13
    SPACE = 32
    QUOTE = 34
    PLUS = 43
    COMMA = 44
    MINUS = 45
    POINT = 46
    ZERO = 48
    COLON = 58
    BACKSLASH = 92
    # The bit that makes a letter lower case.
    LOWER_CASE = 32
