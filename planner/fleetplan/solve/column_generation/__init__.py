"""Column generation (Gilmore and Gomory) over classes of machines and shapes of replicas.

A column is what one machine holds. The restricted master chooses how many machines carry each column, pricing finds
further ones, and a dive rounds the master to a pattern solution for the local search to fill in.
"""
