"""Apply cures, and prove them."""
