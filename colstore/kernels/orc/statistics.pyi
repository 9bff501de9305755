# Only other kernels call it, through statistics.pxd.
