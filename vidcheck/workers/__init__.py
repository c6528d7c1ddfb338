"""Supervise child processes and their environments."""
