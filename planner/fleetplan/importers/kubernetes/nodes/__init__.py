"""Nodes as machines, their pools, and what those can buy."""
