"""Records, the finding catalogue and the run folder."""
