"""A fleet as users write it: its files, their checks, its resolved form and its state."""
