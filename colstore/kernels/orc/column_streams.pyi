# Only other kernels call it, through column_streams.pxd.
