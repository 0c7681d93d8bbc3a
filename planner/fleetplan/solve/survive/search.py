"""The search under `survive`, for fleets that the exact model does not settle at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fleetplan.problem.goals.objective import ObjectiveVector, leading_rank
from fleetplan.problem.layout import Layout, with_only
from fleetplan.problem.primitives import Bools, Survival
from fleetplan.solve.bounds.simple import prove_simple_bounds
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan.solve.cpsat.proof import prove_whole
from fleetplan.solve.cpsat.region import whole_problem
from fleetplan.solve.cpsat.sat import SEEDS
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
# Searches a problem that has no survival rule: given its incumbent, its time, layouts to start from and a seed.
PlainSearch = Callable[[Incumbent, Clock, Sequence[Layout], int], None]


def _while(clock: Clock) -> KeepGoing:
    def keep_going() -> bool:
        clock.charge(_SECONDS_PER_LOOK)
        return clock.left > 0

    return keep_going


@dataclass(eq=False)
class _Relaxation:
    """A problem without `survive`, and what has come of it.

    Attributes:
        incumbent: Its own best layout, and its bounds.
        is_exact: Whether those bounds hold under `survive` too.
        spares: The declared machines that it leaves free to be spares.
        repaired: The objectives of its best layout that was made to survive.
    """

    incumbent: Incumbent
    is_exact: bool = False
    spares: Bools | None = None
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
        self._random = np.random.default_rng(seed % SEEDS)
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

    def _variants(self, layout: Layout, spares: Bools | None) -> Iterator[Layout]:
        """Yield a layout with its intended spares on and its domains evened out, if that changes it; then as it is."""
        prepared = layout
        if spares is not None and spares.any():
            replicas = np.ones(len(layout.workload), dtype=np.bool_)
            prepared = with_only(self._problem, layout, replicas, keep_on=layout.on | spares[layout.candidates])
        for key in self._rule.keys:
            if key != "machine":
                prepared = balance_domains(self._problem, prepared, key, _while(self._clock)) or prepared
        if prepared is not layout and self._incumbent.judge(prepared):
            yield prepared
        yield layout

    def _repair_starts(self, starts: Sequence[Layout]) -> None:
        for layout in filter(self._incumbent.judge, starts):
            # A first incumbent is worth any time.
            share = self._params.start_share if self._incumbent.solution else 1.0
            if self._goes_on and self._repair_seconds <= share * self._clock.left:
                self._repair(layout, self._clock.share(share))

    def _size(self) -> list[_Relaxation]:
        """Bound the bill. Return problems without the machines that are too large, or are best kept as spares."""
        params, problem = self._params, self._problem
        clock = self._clock.part(min(params.sizing_seconds, params.sizing_share * self._clock.left))
        if (sizing := size_fleet(problem, self._rule, clock)) is None:
            return []
        if not problem.fleet.spec.commitments:
            self._least_bill = max(sizing.least_bill, self._least_bill or sizing.least_bill)
            self._prove_bounds()
        unwanted = {
            mask.tobytes(): mask for mask in (sizing.spares | (sizing.oversize > each) for each in params.oversizes)
        }
        restricted = filter(None, (without_machines(self._plain, mask) for mask in unwanted.values()))
        return [_Relaxation(Incumbent(each, self._clock), spares=sizing.spares) for each in restricted]

    def _worth_probing(self, plain: _Relaxation, restricted: Sequence[_Relaxation]) -> Sequence[_Relaxation]:
        """Where only the machines count at first, the plain search would use up those that make good spares."""
        objectives = self._incumbent.objectives
        packs_first = objectives and objectives[leading_rank(self._problem)].follows_machines
        has_spares = any(each.spares is not None and each.spares.any() for each in restricted)
        if packs_first and has_spares:
            tightest = restricted[-1].incumbent
            if tightest.offer(first_layout(tightest.problem, self._clock.share(self._params.start_share))):
                return restricted
        return [plain, *restricted]

    def _work_on(self, relaxation: _Relaxation, starts: Sequence[Layout], share: float) -> None:
        relaxed, before = relaxation.incumbent, relaxation.incumbent.solution
        for_repairs = self._params.repairs_kept_back * self._repair_seconds
        clock = self._clock.part(min(share * self._clock.left, self._clock.left - for_repairs))
        if clock.left and not relaxed.finished:
            self._search(relaxed, clock, starts, int(self._random.integers(SEEDS)))
        if relaxation.is_exact:
            self._incumbent.adopt_proofs(relaxed)
        if relaxed.solution is None:
            return
        for layout in self._variants(replace(relaxed.solution.layout, fallbacks=None), relaxation.spares):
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
        prove_whole(incumbent, clock, most_pairs, int(self._random.integers(SEEDS)), self._workers)

    def _round(self, relaxation: _Relaxation, starts: Sequence[Layout]) -> None:
        params, incumbent = self._params, self._incumbent
        is_roomy = incumbent.solution and not self._is_small(self._whole_model_pairs)
        share = params.relaxed_share if is_roomy else params.relaxed_share_if_small
        self._work_on(relaxation, starts, share)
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
        plain = _Relaxation(Incumbent(self._plain, self._clock), is_exact=True)
        contenders = list(self._worth_probing(plain, self._size()))
        for relaxation in contenders if len(contenders) > 1 else ():
            if self._goes_on:
                self._work_on(relaxation, starts, self._params.probe_share)
        while self._goes_on:
            best = min(contenders, key=lambda relaxation: relaxation.promise)
            self._round(best, starts)
            self._clock.charge(_SECONDS_PER_LOOK)
            if plain not in contenders and (best.incumbent.finished or best.repaired is None) and self._goes_on:
                contenders.insert(0, plain)
                self._round(plain, starts)
