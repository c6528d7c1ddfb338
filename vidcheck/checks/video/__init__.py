"""Check one video. `check.py` tells the whole story."""
