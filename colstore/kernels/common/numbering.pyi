# Only other kernels call it, through numbering.pxd.
