"""Scan a video's packets and decode the reference."""
