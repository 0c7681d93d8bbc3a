"""The exact CP-SAT model: of a whole small problem, with a proof, or of one region of a large one.

`region.py` holds a model's data, `variables.py` its variables, `constraints.py` and `fallbacks.py` its constraints, and
`objective.py` its objective. `model.py` puts them together. `proof.py` and `large_neighbourhood.py` are the engines.
"""
