"""Render records for people and for other programs."""
