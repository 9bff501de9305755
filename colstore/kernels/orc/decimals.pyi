# Only other kernels call it, through decimals.pxd.
