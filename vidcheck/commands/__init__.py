"""One package for each command that works on top of a check."""
