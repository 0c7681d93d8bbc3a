"""How many more replicas fit, and how to make room for one."""
