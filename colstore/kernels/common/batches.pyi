import pyarrow as pa

class Batches:
    num_rows: int
    leaf_sizes: list[int]
    def __init__(self, table: pa.Table | pa.RecordBatch) -> None: ...
