"""From owners and their pods to groups of like replicas."""
