"""Reductions that every engine shares: fixed replicas, dominated offers, and aggregation into classes."""
