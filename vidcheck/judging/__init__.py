"""Pure functions: compare frames, find causes, forecast DALI, plan a fix."""
