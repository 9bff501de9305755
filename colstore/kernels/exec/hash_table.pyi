from colstore.arrow.buffers import Vector

def insert(
    slots: Vector, count: int, words: list[Vector], start: int, ids: Vector, firsts: Vector
) -> tuple[int, int]: ...
def find(slots: Vector, words: list[Vector], ids: Vector) -> None: ...
def rehash(old: Vector, old_width: int, new: Vector, width: int) -> None: ...
def intern(
    slots: Vector,
    arena: Vector,
    used: int,
    adds: bool,
    data: Vector,
    offsets: Vector,
    words: Vector,
) -> tuple[int, int]: ...
