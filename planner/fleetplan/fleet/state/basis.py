"""Digests that tie a plan to the fleet and the state that it was made from."""

import json
from hashlib import sha256
from typing import Any

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.fleet.resolve.memo import per_object
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

_SHORT_DIGEST = 16
_DONE = {"placement", "gpu_devices", "buy", "release", "commit", "waves", "basis"}
# Stored digests have no place for these fields, so each counts only where it is set.
_OPTIONAL: dict[str, Any] = {"buy": {"__all__": {"pool"}}, "waves": {"__all__": {"__all__": {"replica"}}}}


def short_digest(value: object) -> str:
    """Digest a value that JSON can hold, briefly enough to store one for each workload."""
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_SHORT_DIGEST]


@per_object
def basis_of(fleet: Fleet) -> str:
    """Digest what a fleet says, its state included. Comments, layout and file names play no part."""
    unsaid = {"format", "catalogs", "edits", "imports", "currency"}
    said = resolve_fleet(fleet).spec.model_dump_json(exclude_unset=True, exclude=unsaid)
    return sha256(said.encode()).hexdigest()


@per_object
def digest_of(plan: Plan) -> str:
    """Digest what a plan does."""
    done = plan.model_dump_json(include=_DONE, exclude=_OPTIONAL)
    optional = [
        *(order.pool for order in plan.buy),
        *(action.replica for wave in plan.waves or () for action in wave),
        plan.commit_spend,
        plan.job and plan.job.after_serial,
    ]
    return sha256((done + json.dumps(optional) if any(optional) else done).encode()).hexdigest()
