"""Questions about a fleet that it is not yet in: scenarios, sweeps and failure drills."""
