"""Plots for notebooks, drawn with matplotlib from the `notebook` extra."""
