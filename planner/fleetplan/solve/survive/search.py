"""The search under `survive`, for fleets that the exact model does not settle at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fleetplan.problem.goals.objective import ObjectiveVector
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Survival
from fleetplan.solve.bounds.simple import prove_simple_bounds
from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.proof import prove_whole
from fleetplan.solve.cpsat.region import whole_problem
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.params import SearchParams
from fleetplan.solve.survive.balancing import balance_domains
from fleetplan.solve.survive.lower_bound import prove_least_bill, survival_lower_bound
from fleetplan.solve.survive.polishing import Polisher
from fleetplan.solve.survive.relaxations import packed_tight, without_machines, without_survival
from fleetplan.solve.survive.replacer import KeepGoing
from fleetplan.solve.survive.sizing import size_fleet
from fleetplan.solve.survive.spares import add_spares

# In a repeatable run, each look at the clock stands for this much work.
_SECONDS_PER_LOOK = 2e-4
_SEEDS = 2**31
# Searches a problem that has no survival rule: given its incumbent, its time, layouts to start from and a seed.
PlainSearch = Callable[[Incumbent, Clock, Sequence[Layout], int], None]


def _while(clock: Clock) -> KeepGoing:
    def keep_going() -> bool:
        clock.charge(_SECONDS_PER_LOOK)
        return clock.left > 0

    return keep_going


@dataclass
class _Relaxation:
    """A problem without `survive`, and what has come of it.

    Attributes:
        incumbent: Its own best layout, and its bounds.
        is_exact: Whether those bounds hold under `survive` too.
        repaired: The objectives of its best layout that was made to survive.
    """

    incumbent: Incumbent
    is_exact: bool = False
    repaired: ObjectiveVector | None = None

    @property
    def promise(self) -> tuple[bool, ObjectiveVector]:
        """A key that sorts the most promising first."""
        return self.repaired is None, self.repaired or ()


class SurvivalSearch:
    """Relax and repair, in rounds: search without the rule, add spares, climb with the rule, and try CP-SAT.

    Args:
        incumbent: Holds the problem, and gets every layout and bound.
        rule: That problem's survival rule.
        clock: The time for all of it.
        search: Solves a problem that has no survival rule.
        seed: Seeds every random choice.
        workers: CP-SAT's threads; 0 if it may not be given the whole problem.
        params: How the time is shared.
    """

    def __init__(
        self,
        incumbent: Incumbent,
        rule: Survival,
        clock: Clock,
        search: PlainSearch,
        *,
        seed: int,
        workers: int,
        params: SearchParams,
    ) -> None:
        self._incumbent = incumbent
        self._problem = incumbent.problem
        self._rule = rule
        self._clock = clock
        self._search = search
        self._random = np.random.default_rng(seed % _SEEDS)
        self._workers = workers
        self._params = params.survival
        self._whole_model_pairs = params.portfolio.whole_model_pairs
        self._plain = without_survival(self._problem)
        self._least_bill = survival_lower_bound(self._problem)
        # The longest that adding spares to one layout has taken.
        self._repair_seconds = 0.0

    @property
    def _goes_on(self) -> bool:
        return self._clock.left > 0 and not self._incumbent.finished

    def _prove_bounds(self) -> None:
        solution = self._incumbent.solution
        prove_simple_bounds(self._incumbent, solution.objectives if solution else ())
        if self._least_bill:
            prove_least_bill(self._incumbent, self._least_bill)

    def _repair(self, layout: Layout, clock: Clock, *, randomly: bool = False) -> ObjectiveVector | None:
        """Offer a layout with the spares that it needs. Return its objectives, if it could be made to survive."""
        began = clock.now
        spared = add_spares(self._problem, layout, _while(clock), noise=self._random if randomly else None)
        self._repair_seconds = max(self._repair_seconds, clock.now - began)
        if spared is None or (found := self._incumbent.offer(spared)) is None:
            return None
        self._prove_bounds()
        return found.objectives

    def _variants(self, layout: Layout) -> Iterator[Layout]:
        """Yield a layout with its domains evened out, where that changes it, and then as it is."""
        balanced = layout
        for key in self._rule.keys:
            if key != "machine":
                balanced = balance_domains(self._problem, balanced, key, _while(self._clock)) or balanced
        if balanced is not layout and self._incumbent.judge(balanced):
            yield balanced
        yield layout

    def _repair_starts(self, starts: Sequence[Layout]) -> None:
        for layout in filter(self._incumbent.judge, starts):
            # A first incumbent is worth any time.
            share = self._params.start_share if self._incumbent.solution else 1.0
            if self._goes_on and self._repair_seconds <= share * self._clock.left:
                self._repair(layout, self._clock.share(share))

    def _relaxations(self) -> list[_Relaxation]:
        """Size the fleet. Return the plain relaxation, and those without the machines that are too large."""
        params, problem = self._params, self._problem
        relaxations = [_Relaxation(Incumbent(self._plain, self._clock), is_exact=True)]
        clock = self._clock.part(min(params.sizing_seconds, params.sizing_share * self._clock.left))
        if sizing := size_fleet(problem, self._rule, clock):
            if not problem.fleet.spec.commitments:
                self._least_bill = max(sizing.least_bill, self._least_bill or sizing.least_bill)
                self._prove_bounds()
            too_large = {mask.tobytes(): mask for mask in (sizing.oversize > most for most in params.oversizes)}
            for restricted in filter(None, (without_machines(self._plain, mask) for mask in too_large.values())):
                relaxations.append(_Relaxation(Incumbent(restricted, self._clock)))
        return relaxations

    def _work_on(self, relaxation: _Relaxation, starts: Sequence[Layout], share: float) -> None:
        relaxed, before = relaxation.incumbent, relaxation.incumbent.solution
        for_repairs = self._params.repairs_kept_back * self._repair_seconds
        if not relaxed.finished:
            clock = self._clock.part(min(share * self._clock.left, self._clock.left - for_repairs))
            self._search(relaxed, clock, starts, int(self._random.integers(_SEEDS)))
        if relaxation.is_exact:
            self._incumbent.adopt_proofs(relaxed)
        if relaxed.solution is None:
            return
        for layout in self._variants(replace(relaxed.solution.layout, fallbacks=None)):
            if self._goes_on and (repaired := self._repair(layout, self._clock, randomly=relaxed.solution is before)):
                relaxation.repaired = min(repaired, relaxation.repaired or repaired)
        # A looser layout may survive where the tightest cannot.
        for earlier in reversed(relaxed.history) if relaxation.repaired is None else ():
            if not self._goes_on or self._repair(earlier.layout, self._clock.share(self._params.start_share)):
                break

    def _is_small(self, most_pairs: int) -> bool:
        solution, rank = self._incumbent.solution, self._incumbent.open_rank or 0
        in_hand = solution.objectives if solution else ()
        return self._workers > 0 and whole_problem(self._problem, rank, in_hand, most_pairs) is not None

    def _seek(self) -> None:
        """With no incumbent: the leanest packing leaves most for spares, and CP-SAT misses nothing."""
        params, incumbent = self._params, self._incumbent
        leanest = _Relaxation(Incumbent(packed_tight(self._plain), self._clock))
        self._work_on(leanest, (), params.probe_share)
        if incumbent.solution or not self._goes_on or not self._is_small(params.seeking_pairs):
            return
        seeker = Incumbent(self._problem.derive(goals=()), self._clock, incumbent.excluded)
        self._solve_exactly(seeker, params.seeking_pairs)
        if seeker.solution:
            incumbent.offer(seeker.solution.layout)
        elif seeker.infeasible:
            incumbent.prove_infeasible()

    def _solve_exactly(self, incumbent: Incumbent, most_pairs: int) -> None:
        clock = self._clock.share(self._params.exact_share)
        prove_whole(incumbent, clock, most_pairs, int(self._random.integers(_SEEDS)), self._workers)

    def _round(self, relaxations: Sequence[_Relaxation], starts: Sequence[Layout]) -> None:
        params, incumbent = self._params, self._incumbent
        is_roomy = incumbent.solution and not self._is_small(self._whole_model_pairs)
        share = params.relaxed_share if is_roomy else params.relaxed_share_if_small
        self._work_on(min(relaxations, key=lambda relaxation: relaxation.promise), starts, share)
        if self._goes_on and not incumbent.solution:
            self._seek()
        if self._goes_on:
            polishing = _while(self._clock.share(params.polish_share))
            Polisher(incumbent, polishing, self._random).run(params.polish_patience)
            self._prove_bounds()
        if self._goes_on and self._workers:
            self._solve_exactly(incumbent, self._whole_model_pairs)

    def run(self, starts: Sequence[Layout]) -> None:
        """Search until the incumbent is proved or the clock ends, beginning from these layouts."""
        self._repair_starts(starts)
        if not self._goes_on:
            return
        relaxations = self._relaxations()
        for relaxation in relaxations if len(relaxations) > 1 else ():
            if self._goes_on:
                self._work_on(relaxation, starts, self._params.probe_share)
        while self._goes_on:
            self._round(relaxations, starts)
            self._clock.charge(_SECONDS_PER_LOOK)
