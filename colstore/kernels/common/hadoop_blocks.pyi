from colstore.arrow.buffers import Bytes

LARGEST_CHUNK: int
BAD_LENGTH: int
BAD_CHUNK: int

def read_blocks(codec: int, data: Bytes, out: Bytes, owed: int) -> tuple[int, int, int]: ...
