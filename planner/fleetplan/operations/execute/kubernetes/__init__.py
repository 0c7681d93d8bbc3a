"""The driver that carries a plan out on a Kubernetes cluster."""
