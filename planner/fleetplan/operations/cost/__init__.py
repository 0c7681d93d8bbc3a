"""What a fleet costs, and whom each part of the bill is for."""
