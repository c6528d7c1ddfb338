"""Run a training command with the recorder, and judge what it got."""
