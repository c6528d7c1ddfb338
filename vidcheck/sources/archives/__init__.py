"""Files that hold many videos, and are best read from start to end: tar shards and Parquet."""
