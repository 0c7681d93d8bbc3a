"""Local search: the compiled core moves replicas among a fixed set of machines, and the engines choose that set."""
