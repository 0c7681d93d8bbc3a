"""Proofs that no layout is valid."""
