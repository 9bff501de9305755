# Only other kernels call it, through pages.pxd.
