"""A mutation fuzzer for every parser. `make fuzz` runs it on kernels built with sanitizers."""
