"""The placement toolkit that every heuristic shares."""
