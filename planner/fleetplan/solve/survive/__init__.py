"""N-1 resilience: after the loss of any one failure domain, the machines that are left can run what is essential.

| Module | Gives |
|---|---|
| `domains`, `symmetry` | the failure domains, a ledger with one of them lost, and which losses are equivalent |
| `replacement`, `no_room` | places for lost replicas, or the reason that there is none |
| `fallbacks` | the replacements for every loss: the certificate that a layout survives |
| `spares`, `spare_choice`, `clearing`, `quorums` | the machines and moves that make a layout survive |
| `search` | the search for fleets too large for the exact model |
| `surviving_capacity`, `n_minus_one`, `lower_bound` | proofs of N-1 infeasibility, and a bound on the bill |
| `outage` | the simulation behind drills and timed failures |
"""
