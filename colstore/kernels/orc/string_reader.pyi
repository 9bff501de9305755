# Only other kernels call it, through string_reader.pxd.
