"""Supervise processes, and ask about the machine and its GPU."""
