# Only other kernels call it, through string_writer.pxd.
