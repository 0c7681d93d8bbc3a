"""A plan as a checklist in Markdown, for a pull request."""

from fleetplan.views.runbook.document import runbook

__all__ = ["runbook"]
