# Only other kernels call it, through timestamps.pxd.
