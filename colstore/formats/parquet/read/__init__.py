"""Reading Parquet: footers, column chunks, zone maps, and checking and describing a file."""
