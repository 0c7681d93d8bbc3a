"""Linear relaxations over shapes of replicas and classes of machines. They give the bounds, and guide the search."""
