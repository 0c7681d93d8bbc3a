"""The portfolio: which engines run on each lexicographic level, and for how long."""
