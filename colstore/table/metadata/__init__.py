"""What a table's folder holds: its definition, files, partitions and buckets."""
