# The addresses of two `Transform`s.
COMPRESS: int
DECOMPRESS: int
