"""Local search for large fleets: a compiled walk over one set of machines, and ways to choose that set."""
