"""Read a Juju model's status, and bundles with their overlays."""

from fleetplan.importers.juju.importing import import_juju

__all__ = ["import_juju"]
