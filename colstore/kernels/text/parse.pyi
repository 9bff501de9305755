from colstore.arrow.buffers import Bytes, Vector

def parse_columns(
    data: Bytes, marker: Bytes, columns: list[tuple[str, int, int, Vector, Vector, Vector, Vector]]
) -> list[int]: ...
