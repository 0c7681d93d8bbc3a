"""HTML for people: one self-contained page for a plan or a sweep, and the output of a notebook's cell."""
