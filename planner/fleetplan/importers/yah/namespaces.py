"""The config roots that stand beside `.yah/`. Each is a fleet of its own."""

from pathlib import Path

from fleetplan.importers.findings import Findings
from fleetplan.importers.yah.documents import Document, entries, read_documents
from fleetplan.importers.yah.roots import MAIN_ROOT, is_config_root
from fleetplan_models.base import Name
from fleetplan_models.fleet import Origin


class Namespace(Document):
    """A config root's `namespace.toml`, which says whose it is."""

    tenant: Name = "default"
    namespace: Name | None = None


def report_siblings(root: Path, findings: Findings) -> None:
    """Point out each sibling root, and refuse two roots with the same tenant and namespace."""
    holders: dict[tuple[str, str], Path] = {}
    for home in filter(is_config_root, entries(root)):
        path = home / "namespace.toml"
        declared = next(iter(read_documents(Namespace, [path] if path.exists() else [], findings)), Namespace())
        pair = (declared.tenant, declared.namespace or home.name[1:])
        if holders.setdefault(pair, home) != home:
            message = f"tenant {pair[0]!r} and namespace {pair[1]!r} are already those of {holders[pair]}"
            findings.error(Origin(str(path if path.exists() else home), "namespace"), message)
        if home.name != MAIN_ROOT:
            findings.note(Origin(str(home), ""), "is a config root with machines of its own; give its path to read it")
