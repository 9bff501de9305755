"""colstore beside its peers: every figure is a ratio from one run, taken in turns."""
