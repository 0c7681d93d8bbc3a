"""The goals, one file each. Engines read a goal's traits and terms, and never its name.

`goal.py` says what a goal provides, `registry.py` lists the goals, and `objective.py` adds them up into ranks.
"""
