"""Rules of the user's own, written in Python, and the only place that calls them."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, get_args, overload

from fleetplan_models.errors import InputError
from fleetplan_models.limits import MAX_QUANTITY
from fleetplan_models.resolved import ResolvedMachine, ResolvedWorkload
from fleetplan_models.verdicts import Retry

AppliesTo = Callable[[ResolvedWorkload], object]
# Set once plug-ins are loaded by name, as a command does: its standard output is for the answer alone.
DIVERT_PRINTS = ContextVar("divert_prints", default=False)


class PluginError(InputError):
    """A rule of the user's own raised, or gave an answer of the wrong kind."""


class ReadsPlacementError(InputError):
    """A filter looked at what is placed, where only a whole end state is judged."""


class Outcome(NamedTuple):
    """What a filter answers. It is ok if it has no reason."""

    reason: str | None = None
    retry: Retry = "never"


OK = Outcome()


class Placed(NamedTuple):
    """One replica on its machine."""

    workload: ResolvedWorkload
    machine: ResolvedMachine


class Placements(Protocol):
    """What an admission in progress tells a `Context`, whose members say what each means."""

    def batch(self) -> Sequence[Placed]: ...

    def running(self) -> Sequence[Placed]: ...

    def guests(self, machine: ResolvedMachine) -> Sequence[ResolvedWorkload]: ...

    def count(self, matching: AppliesTo) -> int: ...


class _NoPlacement(BaseException):
    """Not an Exception, so that a filter's own `except Exception` lets it through."""


class Context:
    """What a filter or a sorter may consult besides the workload and the machine."""

    def __init__(self, store: Any = None, placements: Placements | None = None) -> None:
        self.store = store
        self._placements = placements
        self._missed_placements = False

    def _placed(self) -> Placements:
        if self._placements is None:
            self._missed_placements = True
            raise _NoPlacement
        return self._placements

    @property
    def batch(self) -> Sequence[Placed]:
        """The replicas chosen so far in this admission, in order."""
        return self._placed().batch()

    @property
    def running(self) -> Sequence[Placed]:
        """The replicas that ran before this admission, daemons too."""
        return self._placed().running()

    def guests(self, machine: ResolvedMachine) -> Sequence[ResolvedWorkload]:
        """Return the workload of each replica on a machine, running or chosen.

        Args:
            machine: The machine to look at.
        """
        return self._placed().guests(machine)

    def count(self, matching: AppliesTo) -> int:
        """Count the replicas, running or chosen, of the workloads that match.

        Args:
            matching: Says whether a workload counts.
        """
        return self._placed().count(matching)

    def ok(self) -> Outcome:
        """Return the answer that allows the machine."""
        return OK

    def blocked(self, reason: str, retry: Retry = "on-change") -> Outcome:
        """Return the answer that refuses the machine.

        Args:
            reason: Why, for people.
            retry: `on-change` if it could pass once other replicas change, and `never` otherwise.
        """
        if retry not in ("never", "on-change"):
            raise ValueError(f"retry should be {' or '.join(map(repr, get_args(Retry)))}, not {retry!r}")
        return Outcome(str(reason), retry)


@contextmanager
def calling(name: str) -> Iterator[None]:
    """Report whatever the user's code raises under its name."""
    try:
        with redirect_stdout(sys.stderr) if DIVERT_PRINTS.get() else nullcontext():
            yield
    except (Exception, SystemExit) as error:
        raise PluginError(f"plug-in {name} raised {type(error).__name__}: {error}") from error


def _applies(name: str, applies_to: AppliesTo | None, workload: ResolvedWorkload) -> bool:
    with calling(name):
        return applies_to is None or bool(applies_to(workload))


Check = Callable[[ResolvedWorkload, ResolvedMachine, Context], Outcome | bool]
Key = Callable[[ResolvedWorkload, ResolvedMachine, Context], Any]
Weight = Callable[[ResolvedWorkload], int]


@dataclass(frozen=True)
class CustomFilter:
    """The workloads that it applies to run only on machines where `check` answers ok."""

    name: str
    check: Check
    applies_to: AppliesTo | None = None

    def applies(self, workload: ResolvedWorkload) -> bool:
        """Whether it binds a workload.

        Args:
            workload: The workload in question.
        """
        return _applies(self.name, self.applies_to, workload)

    def ask(
        self,
        workload: ResolvedWorkload,
        machines: Sequence[ResolvedMachine],
        store: Any,
        placements: Placements | None = None,
    ) -> list[Outcome]:
        """Return the answer for each machine.

        Args:
            workload: The workload of the new replica.
            machines: The machines to judge.
            store: What the context carries.
            placements: What is placed. Without it, a filter that looks there is refused.
        """
        context, check = Context(store, placements), self.check
        try:
            with calling(self.name):
                answers = [check(workload, machine, context) for machine in machines]
        except (_NoPlacement, PluginError):
            if not context._missed_placements:
                raise
        if context._missed_placements:
            raise ReadsPlacementError(
                f"the filter {self.name} reads the batch or what is placed, which has no meaning for a whole plan; "
                "it works in admit and explain. To bind a plan, say it as a CustomLimit"
            )
        refusal = Outcome(f"the filter {self.name} refuses it", "never" if placements is None else "on-change")
        return [answer if type(answer) is Outcome else self._outcome(answer, refusal) for answer in answers]

    def _outcome(self, answer: object, refusal: Outcome) -> Outcome:
        if not isinstance(answer, bool):
            raise PluginError(f"plug-in {self.name} returned {answer!r}; return context.ok() or context.blocked(...)")
        return OK if answer else refusal


@dataclass(frozen=True)
class CustomLimit:
    """In each domain of `over`, or in the whole fleet if None, the replicas' weights add up to at most `ceiling`."""

    name: str
    weight: Weight
    ceiling: int
    over: str | None = "machine"

    def __post_init__(self) -> None:
        self._whole(self.ceiling, "has the ceiling")

    def weigh(self, workload: ResolvedWorkload) -> int:
        """Return the weight of one replica.

        Args:
            workload: The replica's workload.
        """
        with calling(self.name):
            weight = self.weight(workload)
        return self._whole(weight, f"gave {workload.name} the weight")

    def _whole(self, value: Any, what: str) -> int:
        if not hasattr(value, "__index__") or not 0 <= value <= MAX_QUANTITY:
            raise PluginError(f"plug-in {self.name} {what} {value!r}, not a whole number from 0 to {MAX_QUANTITY:,}")
        return int(value)


@dataclass(frozen=True)
class Sorter:
    """Admission tries machines from the lowest `key` up. It never refuses one, and plans do not heed it."""

    name: str
    key: Key
    applies_to: AppliesTo | None = None

    def applies(self, workload: ResolvedWorkload) -> bool:
        """Whether it orders a workload's machines.

        Args:
            workload: The workload in question.
        """
        return _applies(self.name, self.applies_to, workload)

    def order(self, workload: ResolvedWorkload, machines: Sequence[ResolvedMachine], context: Context) -> list[int]:
        """Return the machines' positions, best first. Ties keep their order.

        Args:
            workload: The workload of the new replica.
            machines: The machines to order.
            context: What `key` may consult.
        """
        with calling(self.name):
            return sorted(range(len(machines)), key=lambda at: self.key(workload, machines[at], context))


CustomRule = CustomFilter | CustomLimit | Sorter


@overload
def custom_filter(name: Check) -> CustomFilter: ...
@overload
def custom_filter(
    name: str | None = None, *, applies_to: AppliesTo | None = None
) -> Callable[[Check], CustomFilter]: ...
def custom_filter(name: Any = None, *, applies_to: AppliesTo | None = None) -> Any:
    """Make a function of workload, machine and context a filter.

    Args:
        name: The name that messages use; the function's own by default.
        applies_to: Says which workloads it binds; all by default.
    """
    if callable(name):
        return CustomFilter(name.__name__, name, applies_to)
    return lambda check: CustomFilter(name or check.__name__, check, applies_to)


@overload
def sorter(name: Key) -> Sorter: ...
@overload
def sorter(name: str | None = None, *, applies_to: AppliesTo | None = None) -> Callable[[Key], Sorter]: ...
def sorter(name: Any = None, *, applies_to: AppliesTo | None = None) -> Any:
    """Make a function of workload, machine and context a sorter.

    Args:
        name: The name that messages use; the function's own by default.
        applies_to: Says which workloads it binds; all by default.
    """
    if callable(name):
        return Sorter(name.__name__, name, applies_to)
    return lambda key: Sorter(name or key.__name__, key, applies_to)


def custom_limit(
    name: str | None = None, *, ceiling: int, over: str | None = "machine"
) -> Callable[[Weight], CustomLimit]:
    """Make a function that weighs one replica a limit.

    Args:
        name: The name that messages use; the function's own by default.
        ceiling: The most that the weights in one domain may add up to.
        over: The key of the domains, or None for the whole fleet.
    """
    return lambda weight: CustomLimit(name or weight.__name__, weight, ceiling, over)
