"""Rolling maintenance, in rounds."""
