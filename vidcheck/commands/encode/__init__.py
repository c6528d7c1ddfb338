"""`vidcheck encode`: what it adds to the planner, the proof and the writer of `fix`."""
