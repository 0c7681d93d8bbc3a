"""Lower bounds on the goals, and proofs of infeasibility."""
