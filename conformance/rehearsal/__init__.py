"""`make rehearse`: plans carried out on a real control plane on loopback, with faults on the way."""
