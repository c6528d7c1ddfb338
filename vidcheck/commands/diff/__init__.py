"""What changed between two runs, or since a baseline."""
