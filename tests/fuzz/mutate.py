"""Damage that keeps most of an input intact, so that parsers get deep into it."""

_EDGES = [0, 1, 2, 0x0F, 0x10, 0x1F, 0x20, 0x3F, 0x40, 0x7F, 0x80, 0xBF, 0xC0, 0xFE, 0xFF]
_WORDS = [b"\xff\xff\xff\x7f", b"\x7f\xff\xff\xff", b"\0\0\0\x80", b"\xff" * 4, b"\0" * 4]


def mutate(data, random):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 1, 1, 2, 2, 3, 8])):
        if not data:
            break
        at, length = random.randrange(len(data)), random.choice([1, 2, 3, 4, 5, 8, 9, 16])
        other = random.randrange(len(data))
        match random.randrange(16):
            case 0 | 1 | 2 | 3:
                data[at] ^= 1 << random.randrange(8)
            case 4 | 5:
                data[at] = random.choice(_EDGES)
            case 6 | 7:
                data[at] = (data[at] + random.randint(-4, 4)) % 256
            case 8:
                data[at] = data[other]
            case 9:
                _overwrite(data, at, random.choice(_WORDS))
            case 10:  # A large varint.
                _overwrite(data, at, b"\xff" * (length - 1) + bytes([random.randrange(128)]))
            case 11:
                _overwrite(data, at, random.randbytes(length))
            case 12:
                _overwrite(data, at, data[other : other + 4 * length])
            case 13:
                data[at:at] = data[other : other + length] * random.choice([1, 1, 1, 100])
            case 14:
                del data[at : at + length]
            case 15:
                del data[at:]
    return bytes(data)


def _overwrite(data, at, new):
    data[at : at + len(new)] = new[: len(data) - at]
