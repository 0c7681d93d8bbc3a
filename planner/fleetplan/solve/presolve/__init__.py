"""Reductions that every engine shares: net sizes, dominated offers, and aggregation into classes and shapes."""
