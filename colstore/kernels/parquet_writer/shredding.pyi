# Only other kernels call it, through shredding.pxd.
