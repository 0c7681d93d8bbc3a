"""Run the compiled walk on a draft."""

import math
from dataclasses import replace

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import starts_of
from fleetplan.problem.devices import UNASSIGNED
from fleetplan.problem.layout import Layout, settle
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import hardest_first
from fleetplan.solve.kernels import board as at
from fleetplan.solve.kernels.board import NONE
from fleetplan.solve.kernels.deal import deal, seat
from fleetplan.solve.kernels.walk import walk
from fleetplan.solve.local_search.aims import Aims
from fleetplan.solve.local_search.boards import board_of
from fleetplan.solve.local_search.draft import LEFT_OUT, Draft

# One core does about this much of the kernels' counted work in a second.
WORK_PER_SECOND = 1.2e8
_SLICE = int(0.04 * WORK_PER_SECOND)
_DEAL_TRIES = 24
_DEAL_BATCH = 2048


@per_object
def _dealing_rank(problem: Problem) -> Ints:
    return np.argsort(hardest_first(problem))


def spans_of(groups: Ints, count: int) -> Ints:
    """Return the start and length of each group's run in a sorted list."""
    lengths = np.bincount(groups, minlength=count)
    return np.stack([starts_of(lengths)[:-1], lengths], axis=1)


class Walker:
    """`slots` may say where replicas should go: each replica's group, and rows of group and machine, sorted by group."""

    def __init__(
        self,
        problem: Problem,
        draft: Draft,
        aims: Aims,
        clock: Clock,
        seed: int,
        slots: tuple[Ints, Ints] | None = None,
    ) -> None:
        self._problem, self._draft, self._aims, self._clock = problem, draft, aims, clock
        self.board = board_of(problem, draft, aims, seed)
        open_machines = np.flatnonzero(draft.open)
        profiles, positions = np.nonzero(problem.access[:, draft.candidates[open_machines]] == OPEN)
        self._spans, self._choices = spans_of(profiles, len(problem.access)), open_machines[positions]
        self._charged = 0
        seat(self.board)
        if slots:
            groups, rows = slots
            self._deal(groups, spans_of(rows[:, 0], int(groups.max(initial=0)) + 1), rows[:, 1].copy(), consume=True)
        self._deal(problem.profile[draft.workload], self._spans, self._choices, consume=False)
        # Some replica has no open machine at all.
        self.stranded = bool((self.board.items[:, at.BIN] == NONE).any())
        clock.charge(5e-4 + 3e-7 * len(draft.machine))

    def _charge(self) -> None:
        self._clock.charge((self.work - self._charged) / WORK_PER_SECOND)
        self._charged = self.work

    def _deal(self, groups: Ints, spans: Ints, choices: Ints, *, consume: bool) -> None:
        waiting = np.flatnonzero(self.board.items[: len(groups), at.BIN] == NONE)
        waiting = waiting[np.argsort(_dealing_rank(self._problem)[self._draft.workload[waiting]], kind="stable")]
        order = np.stack([waiting, groups[waiting]], axis=1)
        for first in range(0, len(order), _DEAL_BATCH):
            if self._clock.left:
                deal(self.board, order[first : first + _DEAL_BATCH], spans, choices, _DEAL_TRIES, consume)
                self._charge()

    @property
    def work(self) -> int:
        return int(self.board.status[at.WORK])

    @property
    def faults(self) -> int:
        return int(self.board.status[at.FAULTS])

    @property
    def saves(self) -> int:
        """How often a sound state better than any before has been saved."""
        return int(self.board.status[at.SAVES])

    def run(self, seconds: float, *, until_sound: bool) -> bool:
        """Walk for this much counted time, or until a state is saved. Return whether any ever was."""
        end = self.work + max(1, int(seconds * WORK_PER_SECOND))
        while self.work < end and self._clock.left and not self.stranded and not (until_sound and self.saves):
            walk(self.board, self._spans, self._choices, min(_SLICE, end - self.work), until_sound)
            self._charge()
            if not len(self.board.items):
                break
        return self.saves > 0

    def retune(self, *, focus: float, heat: float = 0.0, prices: tuple[float, ...] | None = None) -> None:
        tuning, goals = self.board.tuning, self.board.goals
        tuning[[at.FOCUS, at.HEAT]] = focus, heat
        if prices is not None:
            goals[:, at.PRICE] = prices
            tuning[at.BEST_SCORE] = goals[:, at.PRICE] @ goals[:, at.SAVED_TOTAL] if self.saves else math.inf

    def damage(self) -> float:
        """Return how far the state is from being saved, in about the replicas that would have to move."""
        board = self.board
        overload = ((-board.free).clip(0) * board.scale).sum()
        past = (board.goals[:, at.TOTAL] - board.goals[:, at.MOST]).clip(0) @ board.goals[:, at.PRICE]
        return float(
            overload + board.machines[:, at.CLASHES].sum() + board.rules[:, at.EXCESS].sum() + past + 0.1 * self.faults
        )

    def trouble(self, random: np.random.Generator) -> tuple[Ints, Floats]:
        """Return replicas that have a part in what is wrong, and about how much more room would mend it."""
        board, draft = self.board, self.draft(saved=False)
        faults = board.faulty[: self.faults]
        rules = board.rules[faults[faults >= len(board.machines)] - len(board.machines)]
        members = board.lists[rules[:, at.FIRST_MEMBER] + random.integers(rules[:, at.MEMBERS])]
        unplaced = draft.machine == NONE
        needy = unplaced.copy()
        if not self.stranded:
            needy = np.isin(draft.machine, faults[faults < len(board.machines)]) | np.isin(draft.workload, members)
            past = board.goals[:, at.TOTAL] > board.goals[:, at.MOST]
            needy[draft.dissatisfied(self._problem)] |= past[at.PREFERENCES]
            needy |= (draft.machine == LEFT_OUT) & past[at.FORGONE]
        clashes = board.machines[:, at.CLASHES].sum() + len(rules)
        lack = (
            (-board.free).clip(0).sum(axis=0)
            + board.demand[draft.workload[unplaced]].sum(axis=0)
            + clashes / board.scale
        )
        return np.flatnonzero(needy), lack

    def draft(self, *, saved: bool = True) -> Draft:
        machines = self.board.items[: len(self._draft.machine), at.SAVED if saved else at.BIN]
        return replace(self._draft, machine=np.where(machines == len(self._draft.candidates), LEFT_OUT, machines))


def layout_of_draft(problem: Problem, draft: Draft) -> Layout:
    """Return the placed replicas as a layout. One at home keeps its devices."""
    placed = draft.machine >= 0
    at_home = draft.machine == draft.home_machines(problem)
    devices = np.where(at_home, np.append(problem.running_devices, 0)[draft.home], UNASSIGNED)
    return settle(problem, draft.candidates, draft.workload[placed], draft.machine[placed], devices[placed])
