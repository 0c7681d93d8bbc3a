"""Read Kubernetes dumps and manifests."""

from fleetplan.importers.kubernetes.importer import import_kubernetes, import_kubernetes_objects

__all__ = ["import_kubernetes", "import_kubernetes_objects"]
