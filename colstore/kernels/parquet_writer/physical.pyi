# Only other kernels call it, through physical.pxd.
