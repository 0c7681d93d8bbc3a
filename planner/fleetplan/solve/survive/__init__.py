"""Losing a domain: replacements, the spare machines that make them possible, and proofs that nothing can."""
