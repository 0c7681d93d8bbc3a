"""N-1 resilience: after the loss of any one failure domain, the machines that are left can run what is essential.

| Module | Gives |
|---|---|
| `domains`, `symmetry` | the failure domains, a ledger with one of them lost, and which losses are equivalent |
| `replacer`, `replacement`, `no_room` | places for lost replicas, or the reason that there is none |
| `recovery`, `fallbacks` | the answer to one loss, and to every loss: the certificate that a layout survives |
| `standing`, `guard` | the losses that the running fleet does not survive, and whether one more replica adds to them |
| `spares`, `spare_choice`, `further_machines` | the machines that make a layout survive |
| `clearing`, `quorums`, `levelling`, `balancing` | the moves that do |
| `search`, `relaxations`, `polishing` | the search for fleets that the exact model does not settle at once |
| `surviving_capacity`, `n_minus_one`, `lower_bound`, `sizing` | proofs of N-1 infeasibility, and bounds on the bill |
| `outage`, `health`, `set_effects` | the simulation behind drills and timed failures |
"""
