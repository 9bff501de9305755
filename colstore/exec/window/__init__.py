"""Window functions: partitions of sorted rows, frames within them, and the functions over those."""
