from colstore.arrow.buffers import Vector

def measure(
    data: Vector,
    pages: Vector,
    entry_text: Vector,
    entry_offsets: Vector,
    work: Vector,
    offsets: Vector,
) -> int: ...
def copy(
    data: Vector,
    pages: Vector,
    entry_text: Vector,
    entry_offsets: Vector,
    work: Vector,
    offsets: Vector,
    text: Vector,
) -> int: ...
