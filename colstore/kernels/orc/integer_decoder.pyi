# Only other kernels call it, through integer_decoder.pxd.
