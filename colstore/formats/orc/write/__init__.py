"""Writing ORC: Arrow tables to stripes, with their statistics and indexes."""
