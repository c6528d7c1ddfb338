"""Reach a file where it is stored, on this machine or behind a URL."""
