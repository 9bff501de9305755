# Only other kernels call it, through out_stream.pxd.
