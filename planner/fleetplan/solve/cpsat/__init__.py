"""The exact CP-SAT model: of a whole small problem, with a proof, or of one region of a large one."""
