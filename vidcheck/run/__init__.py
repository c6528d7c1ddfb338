"""Schedule many items, here or on Ray, and resume."""
