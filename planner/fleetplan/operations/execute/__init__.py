"""Carry a plan out, through a command of the user's own or on Kubernetes."""
