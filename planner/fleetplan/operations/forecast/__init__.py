"""Plan a fleet month by month, and size its commitments over all those months.

| Module | Gives |
|---|---|
| `outlook`, `demand` | the forecast file, checked, and its CSV of demand |
| `periods`, `holdings` | each period's fleet, and what one month hands to the next |
| `solver`, `month`, `chain` | plans on other processes, one month, and one pass over every month |
| `options`, `loads`, `sizing` | the commitments that may be made, the models' input, and the passes that choose |
| `billing`, `accounts` | each period's exact bill, and their sums |
| `sensitivity`, `summary` | the total under other amounts, and the answer |
"""
