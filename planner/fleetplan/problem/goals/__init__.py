"""The goals, one file each. Engines read a goal's traits and terms, and never its name.

| Module | Gives |
|---|---|
| `goal` | what a goal provides: its value, a simple bound, and its terms for each engine |
| `models`, `search_terms` | the language of those terms: for CP-SAT and the linear relaxation, and for local search |
| `rank`, `objective` | a weighted sum of goals, as data and as one number to minimise |
| `ceilings` | upper limits on objectives, and what they force on a layout |
| `registry` | every goal, by name |

To add a goal, subclass `Goal` in a new file and list it in the registry. The verifier measures it again on its own.
"""
