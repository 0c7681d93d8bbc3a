"""The goals, one to a file."""
