"""Why the answer is no: verdicts on each machine, conflicts, remedies, partial plans and room."""
