"""Every goal, by name."""

from collections.abc import Mapping

from fleetplan.problem.goals.balance import Balance
from fleetplan.problem.goals.cost import Cost
from fleetplan.problem.goals.goal import Goal
from fleetplan.problem.goals.machines import Machines
from fleetplan.problem.goals.moves import Moves
from fleetplan.problem.goals.overload import Overload
from fleetplan.problem.goals.preferences import Preferences
from fleetplan.problem.goals.replicas import Replicas
from fleetplan.problem.goals.risk import Risk
from fleetplan.problem.goals.traffic import Traffic
from fleetplan_models.goals import Goal as GoalName

GOALS: Mapping[GoalName, Goal] = {
    goal.name: goal
    for goal in (
        Risk(),
        Moves(),
        Preferences(),
        Overload(),
        Traffic(),
        Cost(),
        Replicas(),
        Machines(),
        Balance(),
    )
}
# What a search packs by while it has no valid layout, unless the first rank says better.
PACKING_GOAL: GoalName = Cost.name
