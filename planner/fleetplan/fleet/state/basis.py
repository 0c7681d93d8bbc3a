"""Digests that tie a plan to the fleet and the state that it was made from."""

from hashlib import sha256

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.fleet.resolve.memo import per_object
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan


@per_object
def basis_of(fleet: Fleet) -> str:
    """Digest what a fleet says, its state included. Comments, layout and file names play no part."""
    said = resolve_fleet(fleet).spec.model_dump_json(exclude_unset=True, exclude={"format", "catalogs", "edits"})
    return sha256(said.encode()).hexdigest()


def digest_of(plan: Plan) -> str:
    """Digest what a plan does."""
    done = plan.model_dump_json(include={"placement", "gpu_devices", "buy", "release", "commit", "waves", "basis"})
    return sha256(done.encode()).hexdigest()
