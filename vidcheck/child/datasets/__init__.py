"""Run a user's dataset, and look into what it returns."""
