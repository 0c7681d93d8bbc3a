"""From a fleet to a checked plan: search, order the waves, explain a refusal, verify."""
