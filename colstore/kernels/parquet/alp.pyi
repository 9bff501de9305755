# Only other kernels call it: see its .pxd.
