"""Check one item, and schedule many."""
