DECOMPRESS: int
"""The address of a `Transform`."""
