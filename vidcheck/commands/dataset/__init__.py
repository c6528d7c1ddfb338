"""Sweep a user's dataset, or compare two pipelines."""
