"""Answers laid out for people. Views are built from `terminal`'s pieces, which keep users' text as text."""
