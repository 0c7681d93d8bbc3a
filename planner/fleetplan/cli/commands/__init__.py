"""One module per command, each with a function named `command`.

The module's name is the command's, less a trailing underscore. `--help` imports them all, so each imports its engine
inside the function.
"""

# The modules, under the headings of `--help`.
BY_JOB = {
    "Describe a fleet": ("import_", "init", "validate", "schema"),
    "Cut the bill": ("cost", "plan", "frontier"),
    "Upgrade or empty machines": ("maintain", "drain", "migrate"),
    "Review a plan, and carry it out": ("show", "verify", "report", "runbook", "execute", "apply"),
    "Look ahead": ("forecast", "whatif", "drill"),
    "Ask about one workload": ("explain", "admit", "room", "resolve"),
}
