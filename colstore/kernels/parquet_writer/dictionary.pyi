# Only other kernels call it, through dictionary.pxd.
