"""Lower an objective that follows the machines in use, or find a first valid layout."""

from collections.abc import Generator

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Floats
from fleetplan.solve.bounds.evictions import crowded
from fleetplan.solve.incumbent import Solution
from fleetplan.solve.level import Engine, Level, PatternSolution
from fleetplan.solve.local_search.assignment import Assignment, assignment_of
from fleetplan.solve.local_search.ejection import with_ejections
from fleetplan.solve.local_search.exchanges import Exchange, Exchanges
from fleetplan.solve.local_search.lp_restart import rounded_up, solve_relaxation, with_slack
from fleetplan.solve.local_search.machine_counts import (
    Score,
    attachment,
    homes_by_machine,
    open_counts,
    score_machines,
    with_counts,
)
from fleetplan.solve.local_search.model import terms_of
from fleetplan.solve.local_search.pattern_restart import pattern_restart
from fleetplan.solve.local_search.repair import Attempt, Repair
from fleetplan.solve.local_search.scalarisation import scalarise
from fleetplan.solve.presolve.sizes import sizes


class Descent:
    """Descent over sets of machines: choose fewer or cheaper ones, and repair until every replica fits.

    LP-guided restarts come first, with less slack each time. Exchanges of a few machines then take over.

    Args:
        level: What to work on.
        start: Where to begin while there is no incumbent.
        first_slack_scale: Scales the slack of the first restart.
    """

    def __init__(self, level: Level, start: Layout, *, first_slack_scale: float = 1.0) -> None:
        self._level = level
        self._residual = level.residual
        self._params = level.params.local_search.descent
        self._random = level.random()
        self._exchanges = Exchanges(level, self._random)
        self._repair = Repair(level, scalarise(level), self._random)
        self._current = assignment_of(level.problem, start)
        # None until the current assignment is feasible.
        self._score: Score | None = None
        self._last_seen: Solution | None = None
        self._patience = 1.0
        self._stride = 1
        self._slack = self._params.first_slack * first_slack_scale
        self._misses = 0

    def run(self) -> Engine:
        """Search until the level ends."""
        while True:
            self._adopt_incumbent()
            if solution := self._level.take_pattern_solution():
                yield from self._restart_from_patterns(solution)
            elif self._score is None:
                yield from self._seek()
            elif self._is_restart_due():
                yield from self._restart_tighter()
            else:
                yield from self._exchange()
            yield

    def _score_of(self, assignment: Assignment) -> Score:
        return score_machines(self._level, assignment.open_candidates)

    def _is_better(self, assignment: Assignment) -> bool:
        return self._score is None or self._score_of(assignment) < self._score

    def _is_no_worse(self, assignment: Assignment) -> bool:
        return self._score is None or self._score_of(assignment) <= self._score

    def _ranking(self) -> Floats:
        return attachment(self._current, self._random)

    def _adopt_incumbent(self) -> None:
        found = self._level.incumbent.solution
        if found is None or found is self._last_seen:
            return
        self._last_seen = found
        assignment = assignment_of(self._level.problem, found.layout)
        if self._is_better(assignment):
            self._current, self._score = self._without_unwanted(assignment), self._score_of(assignment)

    def _without_unwanted(self, assignment: Assignment) -> Assignment:
        """Leave out the optional replicas that neither this rank nor an earlier one wants."""
        ceilings, objective = self._level.ceilings, self._level.objective
        if any(terms_of(assignment.problem, held).left_out is not None for held in (*ceilings.most, objective)):
            return assignment
        return assignment.without_optional(keep_homes=objective.counts_displaced or ceilings.most_displaced is not None)

    def _attempt(self, attempt: Attempt) -> Engine:
        """Repair an assignment, and keep it unless it is worse: an equal one is a fresh place to start from."""
        repaired = yield from self._repair.run(attempt, self._is_better)
        if repaired is None:
            return
        repaired = repaired.without_idle_machines()
        if self._is_no_worse(repaired):
            self._level.incumbent.offer(repaired.to_layout())
            self._current, self._score = repaired, self._score_of(repaired)

    def _restart_from_patterns(self, solution: PatternSolution) -> Engine:
        start, slots = pattern_restart(self._residual, self._current, solution, self._ranking())
        if self._is_no_worse(start):
            patience = max(self._params.pattern_patience, self._patience)
            yield from self._attempt(Attempt(start, patience, self._params.restart_rounds, slots))

    def _restart(self, slack: float) -> Generator[None, None, bool]:
        """Return whether the covering relaxation's machines promised enough to be tried."""
        in_use = open_counts(self._residual, self._current)
        cuts = with_slack(self._level, slack)
        relaxed = solve_relaxation(self._level, cuts, in_use, self._random)
        if relaxed is None:
            return False
        counts = rounded_up(self._level, relaxed, cuts, self._exchanges)
        start = with_counts(self._residual, self._current, counts, self._ranking())
        if not self._is_better(start):
            return False
        yield from self._attempt(Attempt(start, self._patience, self._params.restart_rounds))
        return True

    def _is_restart_due(self) -> bool:
        params = self._params
        if self._slack > params.least_slack and self._misses < params.most_misses:
            return True
        return self._random.random() < params.restart_chance / (params.most_misses + self._misses)

    def _restart_tighter(self) -> Engine:
        params, before, slack = self._params, self._score, self._slack
        if slack <= params.least_slack:
            slack = params.first_slack / 10 ** self._random.uniform(0, params.slack_decades)
        tried = yield from self._restart(slack)
        if tried and self._score == before:
            self._misses += 1
        self._slack = slack * params.slack_shrinkage if self._misses < params.most_misses else 0.0

    def _displaced_by_class(self, ranking: Floats) -> Floats | None:
        """Under a limit on displaced replicas, return by class how many its least attached machine holds."""
        if self._level.ceilings.most_displaced is None:
            return None
        current, classes = self._current, self._residual.classes
        order = np.flatnonzero(current.open)[np.argsort(-ranking[current.open])]
        # The last entry takes the machines of no class. Of the machines of one class, the last one written counts.
        displaced = np.zeros(classes.count + 1)
        displaced[classes.of_candidate[current.candidates[order]]] = homes_by_machine(current)[order]
        return displaced[:-1]

    def _exchange(self) -> Engine:
        counts, ranking = open_counts(self._residual, self._current), self._ranking()
        displaced, before = self._displaced_by_class(ranking), self._score
        made: list[Exchange] = []
        while len(made) < self._stride and (exchange := self._exchanges.choose(counts, displaced=displaced)):
            made.append(exchange)
            counts = exchange.applied_to(counts)
        if made:
            start = with_counts(self._residual, self._current, counts, ranking)
            yield from self._attempt(Attempt(start, self._patience))
            self._adapt(made, succeeded=self._score != before)

    def _adapt(self, made: list[Exchange], *, succeeded: bool) -> None:
        params = self._params
        if succeeded:
            self._stride = min(params.most_stride, 2 * len(made))
            self._patience = max(1.0, self._patience / params.patience_growth)
        elif len(made) > 1:
            self._stride = max(1, len(made) // params.stride_shrinkage)
        else:
            self._exchanges.failures.update(made)
            self._patience *= params.patience_growth

    def _seek(self) -> Engine:
        # Where nothing runs, nothing is disturbed by starting on few machines.
        if not len(self._level.problem.running_machine):
            yield from self._restart(self._params.seeking_slack * self._patience)
        if self._score is None:
            yield from self._repair_on_every_machine()
        if self._score is None:
            self._patience *= 2
            yield from self._restart(self._random.uniform(0, self._params.most_seeking_slack))

    def _repair_on_every_machine(self) -> Engine:
        problem, params, current = self._level.problem, self._params, self._current
        start = current.with_machines(current.open | sizes(problem).usable[current.candidates])
        is_first_try = self._patience == 1
        if is_first_try and crowded(problem):
            start = with_ejections(self._level, start, self._random)
        yield from self._attempt(Attempt(start, params.seeking_patience * self._patience, params.seeking_rounds))
