# Only other kernels call it, through gather.pxd.
