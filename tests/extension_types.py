import pyarrow as pa


class Length(pa.ExtensionType):
    """pyarrow calls two of these equal whatever their units."""

    def __init__(self, unit):
        self.unit = unit
        super().__init__(pa.int64(), "tests.length")

    def __arrow_ext_serialize__(self):
        return self.unit

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, unit):
        return cls(unit)
