# Only other kernels call it, through bounds.pxd.
