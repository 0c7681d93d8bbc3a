"""Construction heuristics, which build a first layout with no solver."""
