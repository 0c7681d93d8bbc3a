"""Plan a fleet month by month, and size its commitments over all those months.

| Module | Gives |
|---|---|
| `outlook`, `demand` | the forecast file, checked, and its CSV of demand |
| `periods`, `holdings` | each period's fleet, and what one month hands to the next |
| `solver`, `chain` | plans on other processes, and one pass over every month |
| `options`, `sizing` | the commitments that may be made, and the passes that choose them |
| `billing`, `summary` | each period's exact bill, and the answer |
"""
