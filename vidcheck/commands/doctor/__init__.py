"""Can this machine decode and train? Facts are gathered in one module and judged in others."""
