"""What `apply` records, and how it takes the place of `running`."""
