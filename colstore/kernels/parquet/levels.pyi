from colstore.arrow.buffers import Vector

def undo_validity(
    repetition: Vector, definition: Vector, depth: int, exists: int, present: int, valid: Vector
) -> int: ...
def undo_list(
    repetition: Vector,
    definition: Vector,
    depth: int,
    exists: int,
    present: int,
    valid: Vector,
    offsets: Vector,
) -> int: ...
def add_validity(
    definition: Vector, reached: int, bitmap: Vector, first: int, out: Vector
) -> None: ...
def add_list(
    repetition: Vector,
    definition: Vector,
    depth: int,
    reached: int,
    lengths: Vector,
    new_repetition: Vector,
    new_definition: Vector,
) -> int: ...
def find_rows(repetition: Vector, rows: Vector, out: Vector) -> int: ...
def count_from(levels: Vector, least: int, positions: Vector, out: Vector) -> None: ...
