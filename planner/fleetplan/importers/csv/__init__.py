"""Inventories of machines and of workloads in CSV."""

from fleetplan.importers.csv.assemble import import_csv

__all__ = ["import_csv"]
