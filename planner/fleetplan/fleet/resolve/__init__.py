"""From a fleet as declared to a fleet as the rules see it."""
