"""Apply the plans for a fix, and prove the result."""
