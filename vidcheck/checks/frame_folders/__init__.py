"""Check one folder of numbered frames."""
