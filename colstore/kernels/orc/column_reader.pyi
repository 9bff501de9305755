# Only other kernels call it, through column_reader.pxd.
