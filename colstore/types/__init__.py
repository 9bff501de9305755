"""Arrow's types against Hive's, and against what a file can store."""
