"""What `drain`, `migrate` and `maintain` share: each does its own job, and mends nothing else."""
