"""Dataset lists: read each row, and write chosen rows back as they were."""
