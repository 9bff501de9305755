# Only other kernels call it, through choice.pxd.
