"""Lower `cost` or `machines`, or find a first valid layout: choose fewer or cheaper machines, and make all fit."""

from collections.abc import Generator
from fractions import Fraction

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.bounds.evictions import crowded
from fleetplan.solve.incumbent import Solution
from fleetplan.solve.level import Engine, Level
from fleetplan.solve.local_search.aims import stage_aims
from fleetplan.solve.local_search.clearing import cleared
from fleetplan.solve.local_search.draft import Draft, draft_of
from fleetplan.solve.local_search.lineup import attachment, follow_sketch, homes_by_machine, line_up, open_counts
from fleetplan.solve.local_search.repair import Attempt, mend
from fleetplan.solve.local_search.trims import Trim, Trimmer, applied
from fleetplan.solve.local_search.walker import layout_of_draft
from fleetplan.solve.presolve.sizes import sizes

_FIRST_SLACK, _LEAST_SLACK = 0.04, 4e-4
# Patience grows by this factor with each failure, and shrinks by it with each success.
_PERSISTENCE = 1.3
Score = tuple[Fraction, Fraction]


class Descent:
    """Leaps go to the linear program's machines, with less slack each time. Trims then exchange a few at a time."""

    def __init__(self, level: Level, start: Layout) -> None:
        self._level, self._residual, self._random = level, level.residual, level.random()
        self._trimmer = Trimmer(level, self._random)
        self._draft = draft_of(level.problem, start)
        self._aims = stage_aims(level, self._draft)
        # Of the draft, once it is sound.
        self._score: Score | None = None
        self._seen: Solution | None = None
        self._patience, self._stride = 1.0, 1

    def _adopt_best(self) -> None:
        found, level = self._level.incumbent.solution, self._level
        if found and found is not self._seen:
            draft = draft_of(level.problem, found.layout)
            self._seen, score = found, self._trimmer.score(draft.candidates[draft.open])
            if self._score is None or score < self._score:
                self._draft, self._score = self._lightened(draft), score

    def _lightened(self, draft: Draft) -> Draft:
        """Leave out the optional replicas that no earlier goal wants."""
        held = self._residual.held
        return draft if "replicas" in held else draft.without_optional(self._level.problem, keep_homes="moves" in held)

    def _promising(self, draft: Draft) -> bool:
        return self._score is None or self._trimmer.score(draft.candidates[draft.open]) < self._score

    def _no_worse(self, draft: Draft) -> bool:
        return self._score is None or self._trimmer.score(draft.candidates[draft.open]) <= self._score

    def _attempt(self, attempt: Attempt) -> Engine:
        """Try to make a draft sound, and keep it unless it is worse: an equal one is a fresh place to start from."""
        level = self._level
        draft = yield from mend(level, attempt, self._aims, self._trimmer.price, self._promising, self._random)
        if draft and self._no_worse(draft := draft.without_idle_machines()):
            level.incumbent.offer(layout_of_draft(level.problem, draft))
            self._draft, self._score = draft, self._trimmer.score(draft.candidates[draft.open])

    def _ranking(self) -> Floats:
        return attachment(self._residual, self._draft, self._random)

    def _leap(self, slack: float) -> Generator[None, None, bool]:
        """Return whether the program's machines promised enough to be tried."""
        counts = self._trimmer.propose(open_counts(self._residual, self._draft), slack)
        if counts is not None:
            draft = line_up(self._residual, self._draft, counts, self._ranking())
            if self._promising(draft):
                yield from self._attempt(Attempt(draft, self._patience, rounds=12))
                return True
        return False

    def _stays(self, ranking: Floats) -> Floats | None:
        """Under a limit on moves, return by class the moves that closing its next machine forces."""
        if "moves" not in self._residual.held:
            return None
        draft, stays = self._draft, np.zeros(len(self._residual.classes.most) + 1)
        order = np.flatnonzero(draft.open)[np.argsort(-ranking[draft.open])]
        stays[self._residual.classes.of_candidate[draft.candidates[order]]] = homes_by_machine(self._residual, draft)[
            order
        ]
        return stays[:-1]

    def _trim(self) -> Engine:
        counts, ranking = open_counts(self._residual, self._draft), self._ranking()
        trims: list[Trim] = []
        stays = self._stays(ranking)
        while len(trims) < self._stride and (trim := self._trimmer.choose(counts, stays=stays)):
            trims.append(trim)
            counts = applied(counts, trim)
        before = self._score
        if trims:
            yield from self._attempt(Attempt(line_up(self._residual, self._draft, counts, ranking), self._patience))
        if self._score != before:
            self._stride, self._patience = min(64, 2 * len(trims)), max(1.0, self._patience / _PERSISTENCE)
        elif len(trims) > 1:
            self._stride = max(1, len(trims) // 3)
        else:
            self._trimmer.failures.update(trims)
            self._patience *= _PERSISTENCE if trims else 1
        yield

    def _find_any(self) -> Engine:
        # Where nothing runs, nothing is disturbed by starting on few machines.
        if not len(self._level.problem.running_machine):
            yield from self._leap(0.1 * self._patience)
        if self._score is None:
            yield from self._open_everything()
        if self._score is None:
            yield from self._leap(self._random.uniform(0, 0.3))

    def _open_everything(self) -> Engine:
        problem, draft = self._level.problem, self._draft
        usable = sizes(problem).usable[draft.candidates]
        no_more: Ints = draft.candidates[:0]
        draft = draft.with_machines(draft.open | usable, no_more)
        if crowded(problem) and self._patience == 1:
            draft = cleared(self._residual, draft, self._random)
        yield from self._attempt(Attempt(draft, 4 * self._patience, rounds=30))
        self._patience *= 2 if self._score is None else 1

    def run(self) -> Engine:
        level, slack, misses = self._level, _FIRST_SLACK, 0
        while True:
            self._adopt_best()

            if pattern_solution := level.take_pattern_solution():
                draft, slots = follow_sketch(self._residual, self._draft, pattern_solution, self._ranking())
                if self._no_worse(draft):
                    yield from self._attempt(Attempt(draft, max(2.0, self._patience), rounds=12, slots=slots))
            elif self._score is None:
                yield from self._find_any()
            elif (slack > _LEAST_SLACK and misses < 2) or self._random.random() < 0.5 / (2 + misses):
                before, slack = (
                    self._score,
                    slack if slack > _LEAST_SLACK else _FIRST_SLACK * 10 ** self._random.uniform(-2.5, 0),
                )
                tried = yield from self._leap(slack)
                misses += tried and self._score == before
                slack = slack / 2.5 if misses < 2 else 0.0
            else:
                yield from self._trim()
            yield
