# Only other kernels call it, through validity.pxd.
