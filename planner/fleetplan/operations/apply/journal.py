"""Record a plan's actions in the state file, each as it ends."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from threading import RLock

from pydantic import JsonValue

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.fleet.state.basis import digest_of
from fleetplan.fleet.state.locate import owner_name, state_path
from fleetplan.fleet.state.overlay import overlay
from fleetplan.fleet.state.store import locked, write_state
from fleetplan.operations.apply.footprint import footprint_of
from fleetplan.operations.apply.progress import PlanProgress, progress_of, split_steps
from fleetplan.operations.apply.record import Recorder
from fleetplan.operations.apply.replicas import Replica
from fleetplan.operations.apply.rest import Step
from fleetplan.operations.load import read_sources
from fleetplan_models.custom import CustomRule
from fleetplan_models.plan import Plan, Purchase
from fleetplan_models.rollout import Action
from fleetplan_models.state import Footprint, State, Underway


class Journal:
    """The state file while one process has the sole right to it. Any thread may record; it is on disk on return.

    Attributes:
        file: The state file.
        progress: How far the plan had come when the journal was opened, and whether it may go on.
    """

    def __init__(self, file: Path, owner: str, progress: PlanProgress) -> None:
        self.file, self.progress = file, progress
        self._owner, self._plan = owner, progress.plan
        self._waves = progress.plan.waves or ()
        self._rounds = progress.plan.rounds()
        self._orders = {order.name: order for order in progress.plan.buy}
        before = progress.sources.recorded
        self._serial = before.serial if before else 0
        self._notes = dict(before.notes) if before else {}
        underway = progress.underway
        self._waves_done = progress.waves_done
        # The positions of the next wave's actions that are done.
        self._actions_done = set(underway.actions if underway else ())
        self._names = dict(underway.names) if underway else {}
        self._lock = RLock()

    @cached_property
    def _recorder(self) -> Recorder:
        progress = self.progress
        if progress.refusal:
            raise RuntimeError(f"nothing can be recorded: {progress.refusal.reason}")
        unhealed = Counter(progress.underway.unhealed if progress.underway else {})
        return Recorder(progress.sources, progress.rest, unhealed, self._owner)

    @cached_property
    def _footprint(self) -> Footprint:
        progress = self.progress
        return footprint_of(progress.sources, progress.rest, progress.underway.names if progress.underway else {})

    def _position(self) -> Underway:
        return Underway(
            plan=digest_of(self._plan),
            waves=len(self._waves),
            done=self._waves_done,
            actions=tuple(sorted(self._actions_done)),
            names=self._names,
        )

    def done(self) -> list[Step]:
        """Return the steps that are recorded."""
        with self._lock:
            return split_steps(self._plan, self._position())[0]

    def left(self) -> list[Step]:
        """Return the steps that are not, with the real names of the machines that are bought so far."""
        with self._lock:
            return split_steps(self._plan, self._position())[1]

    def real_name(self, machine: str) -> str:
        """Return the real name of a machine, given the plan's."""
        return self._names.get(machine, machine)

    def purchase(self, machine: str) -> Purchase:
        """Return one of the plan's purchases, given the plan's name or the real one."""
        with self._lock:
            planned = next((name for name, real in self._names.items() if real == machine), machine)
        return self._orders[planned]

    def replicas(self, workload: str) -> list[Replica]:
        """Return a workload's replicas as they are recorded."""
        with self._lock:
            return self._recorder.replicas.of(workload)

    @property
    def notes(self) -> dict[str, JsonValue]:
        """What an executor has noted, during this plan or an earlier one."""
        with self._lock:
            return dict(self._notes)

    def note(self, key: str, value: JsonValue) -> None:
        """Keep a value until it is deleted with None. If the plan is refused, the rest of the state stays as it is."""
        with self._lock:
            self._notes[key] = value
            if value is None:
                del self._notes[key]
            if not self.progress.refusal:
                self._write(self._state())
            elif recorded := self.progress.sources.recorded:
                self._write(recorded)

    def record(self, *steps: Step) -> None:
        """Record steps that were seen to end, so that each start is ready. One may name its `replica`."""
        with self._lock:
            self._follow_all(steps, seen_ready=True)
            self._write(self._state())

    def record_purchase(self, step: Step, real_name: str) -> None:
        """Record a purchase under the name that the machine has. Raise InputError if another machine has it."""
        with self._lock:
            self._follow(step, real_name, seen_ready=True)
            self._write(self._state())

    def record_waves(self, last: int) -> None:
        """Record all that is left up to the end of a wave, on the user's word."""
        with self._lock:
            self._follow_all([step for step in self.left() if step.wave <= last], seen_ready=False)
            state = self._state()
            # No state is written that would not open.
            resolve_fleet(overlay(self.progress.sources.declared, state).fleet)
            self._write(state)

    def _follow_all(self, steps: Sequence[Step], *, seen_ready: bool) -> None:
        # Stops go first, so that none is taken for the stop of a replica that its own wave starts.
        for step in sorted(steps, key=lambda step: (step.wave, step.action.action != "stop")):
            self._follow(step, None, seen_ready=seen_ready)

    def _follow(self, step: Step, real_name: str | None, *, seen_ready: bool) -> None:
        self._pass_finished_waves()
        if step.wave != self._waves_done + 1 or step.position in self._actions_done:
            raise ValueError(f"action {step.position} of wave {step.wave} is not one of those that are due")
        planned = self._waves[step.wave - 1][step.position].machine
        if step.action.action == "buy":
            self._recorder.buy(self._orders[planned].replace(name=planned if real_name is None else real_name))
            if real_name and real_name != planned:
                self._names[planned] = real_name
        self._begin_round(step.wave)
        self._recorder.act(self._with_real_name(step.action, planned), seen_ready=seen_ready)
        self._actions_done.add(step.position)

    def _with_real_name(self, action: Action, planned: str) -> Action:
        return action.model_copy(update={"machine": self.real_name(planned)})

    def _begin_round(self, wave: int) -> None:
        if wave in self._rounds and not self._actions_done:
            actions = chain.from_iterable(self._rounds[wave])
            self._recorder.expect(self._with_real_name(action, action.machine) for action in actions)

    def _pass_finished_waves(self) -> None:
        while self._waves_done < len(self._waves) and len(self._actions_done) == len(self._waves[self._waves_done]):
            self._waves_done += 1
            self._actions_done = set()

    def _state(self) -> State:
        self._pass_finished_waves()
        last = self._position()
        if last.done < last.waves:
            last = last.model_copy(update={"footprint": self._footprint, "unhealed": dict(+self._recorder.unhealed)})
        return self._recorder.state().model_copy(update={"last": last})

    def _write(self, state: State) -> None:
        self._serial += 1
        write_state(state.model_copy(update={"serial": self._serial, "notes": self._notes}), self.file)


@contextmanager
def open_journal(
    path: str | Path,
    plan: Plan,
    *,
    env: str | None = None,
    rules: Sequence[CustomRule] = (),
    allow_partial: bool = False,
    wait: float = 0,
) -> Iterator[Journal]:
    """Take the sole right to a fleet's state for the length of the block. Nothing is written until it is asked for.

    Args:
        path: The fleet's file, folder or yah workspace.
        plan: The plan to begin, or to go on with.
        env: The environment of a yah workspace.
        rules: Custom rules that the plan was made under.
        allow_partial: Whether a plan that leaves replicas out may begin.
        wait: How many seconds to wait for another process that has that right.

    Raises:
        BusyError: The other process still has it.
    """
    file = state_path(path, env)
    with locked(file, wait):
        sources = read_sources(Path(path), env=env, rules=rules)
        yield Journal(file, owner_name(Path(path)), progress_of(sources, plan, allow_partial=allow_partial))
