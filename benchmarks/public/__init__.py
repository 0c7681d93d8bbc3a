"""Fleets that are built from public data sets. The user fetches the files."""
