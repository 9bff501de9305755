"""Writing Parquet: choosing encodings, and building pages, column chunks and statistics."""
