"""Find the items to check."""
