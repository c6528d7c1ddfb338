"""Check one item, or several in one reader. This is the code that judges."""
