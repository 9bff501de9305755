# Only other kernels call it, through column_writer.pxd.
