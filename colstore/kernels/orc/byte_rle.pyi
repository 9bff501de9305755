# Only other kernels call it, through byte_rle.pxd.
