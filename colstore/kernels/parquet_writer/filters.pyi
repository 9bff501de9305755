# Only other kernels call it, through filters.pxd.
