"""Answers that need no solver: what is compatible with a workload, and where first fit admits it."""
