# Only other kernels call it, through run_writer.pxd.
