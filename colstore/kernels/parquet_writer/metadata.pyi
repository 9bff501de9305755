# Only other kernels call it, through metadata.pxd.
