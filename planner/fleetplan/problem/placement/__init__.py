"""The toolkit that every placement heuristic is built from.

| Module | Gives |
|---|---|
| `transaction` | changes to a ledger that are rolled back unless they are committed |
| `net_room` | what a machine has left for replicas once its daemons run |
| `caps` | how many replicas the limits let one machine or domain hold |
| `ordering` | sizes that can be compared, and the hardest workloads first |
| `first_fit` | a place for a replica, with its partners, on a new machine if need be |
| `eviction` | which replicas to move away so that another fits |
"""
