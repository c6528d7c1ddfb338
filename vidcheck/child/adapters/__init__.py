"""One file for each loader. Its entry is in `loaders/registry.py`."""
