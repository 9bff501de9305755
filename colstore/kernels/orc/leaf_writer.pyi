# Only other kernels call it, through leaf_writer.pxd.
