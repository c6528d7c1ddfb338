"""What goes with a corpus's videos: sidecars, tables that name them, and whatever follows their order."""
