"""Compaction: merging a table's small files in place, one partition at a time."""
