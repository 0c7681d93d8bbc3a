"""Moved to `fleetplan.views.runbook`."""

from fleetplan.views.runbook import runbook

__all__ = ["runbook"]
