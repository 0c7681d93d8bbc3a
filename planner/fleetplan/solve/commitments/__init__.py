"""Size commitments over many periods, in one small model of their usage and hours."""
