"""ORC, Parquet, Hive TEXTFILE and SequenceFile, and a small executor with Hive's strategies."""
