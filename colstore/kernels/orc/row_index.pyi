# Only other kernels call it, through row_index.pxd.
