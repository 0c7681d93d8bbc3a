"""What is wrong, or doubtful, in a fleet whose entries are each well formed."""

from fleetplan.fleet.validate.errors import find_errors
from fleetplan.fleet.validate.vocabulary import provider_key_faults
from fleetplan.fleet.validate.warnings import find_warnings

__all__ = ["find_errors", "find_warnings", "provider_key_faults"]
