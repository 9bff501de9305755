# Only other kernels call it, through encodings.pxd.
