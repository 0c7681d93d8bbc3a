"""The rules that tie groups of pods to one another."""
