"""The `Table` that fleets and answers give their rows in."""
