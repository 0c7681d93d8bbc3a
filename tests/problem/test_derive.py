"""A problem cannot be changed, and its variants remember how they differ from their fleet."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np
import pytest

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.problem.primitives import Keep, Limit, Minimum, Pin, PurchaseLimit, Source
from fleetplan.problem.problem import compile_fleet
from fleetplan.problem.subsets import subproblem
from fleetplan.solve.bounds.infeasibility.shortage import find_shortage
from support.shorthand import fleet_of

COMMAND = Source("command", "command", "", "")
PRICED = {"price": 1, "zone": "x", "allocatable": {"cpu": 4}, "gpus": {"count": 1, "model": "A10"}}
WORKLOADS = {
    "v": {"running": "a", "requests": {"cpu": 1, "gpu": 0.5}, "prefer": [{"nodes": ["a"]}], "host_ports": ["tcp/1"]},
    "w": {"replicas": 2, "spread": [{"over": "zone", "max_skew": 1}], "colocate_with": ["d"]},
    "d": {"replicas": "every"},
}
TYPES = [{"name": "s", "price": 1}, {"name": "t", "price": 2}]


def problem_of(machines="ab", workloads=WORKLOADS, **rest):
    return compile_fleet(fleet_of(dict.fromkeys(machines, PRICED), workloads, **rest))


def mutable_parts(value, path):
    if isinstance(value, np.ndarray):
        yield from [path] if value.flags.writeable else []
    elif isinstance(value, list | set | Mapping) and not isinstance(value, MappingProxyType):
        yield path
    elif isinstance(value, tuple | MappingProxyType):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from mutable_parts(part, path)


def test_nothing_that_a_problem_shows_can_be_written_to():
    problem = problem_of(policy={"headroom": {"cpu": 0.1}, "budget": 9})
    for owner in (problem, problem.tallies):
        public = [name for name in dir(owner) if not name.startswith("_")]
        assert [path for name in public for path in mutable_parts(getattr(owner, name), name)] == []
        for name in public:
            with pytest.raises(AttributeError, match="immutable"):
                setattr(owner, name, None)
            with pytest.raises(AttributeError, match="immutable"):
                delattr(owner, name)


def test_a_variant_leaves_its_parent_as_it_was():
    parent = problem_of()
    variant = parent.derive(add=[Keep(COMMAND, 1)], drop=lambda rule: isinstance(rule, Minimum), goals=())
    assert (variant.releasable.tolist(), variant.low.tolist(), variant.goals) == ([True, False], [0, 0, 0], ())
    assert (parent.releasable.tolist(), parent.low.tolist()) == ([True, True], [1, 2, 0])
    assert parent.goals


def test_an_added_minimum_never_loosens_the_fleets_own():
    assert problem_of().derive(add=[Minimum(COMMAND, 1, 1)]).low.tolist() == [1, 2, 0]


def test_what_is_added_and_then_dropped_is_forgotten():
    added = problem_of().derive(add=[Keep(COMMAND, 0), Pin(COMMAND, 0)])
    variant = added.derive(drop=lambda rule: isinstance(rule, Keep))
    assert (variant.added, variant.dropped) == ((Pin(COMMAND, 0),), ())


def test_a_variant_is_carried_onto_an_edited_fleet_by_name():
    parent = problem_of(instance_types=TYPES)
    offer_of_t = len(parent.candidates) - 1
    variant = parent.derive(
        add=[Keep(COMMAND, 0), Keep(COMMAND, 1), Pin(COMMAND, 0), Pin(COMMAND, 1)],
        drop=lambda rule: isinstance(rule, Limit),
    ).derive(add=[PurchaseLimit(COMMAND, (offer_of_t,), 0)])
    edited = problem_of("cdb", {name: WORKLOADS[name] for name in "wd"}, instance_types=TYPES).fleet
    carried = variant.on_fleet(edited)
    assert carried.added == (Keep(COMMAND, 2), Pin(COMMAND, 0), PurchaseLimit(COMMAND, (offer_of_t + 1,), 0))
    assert carried.candidates[offer_of_t + 1].instance_type == "t"
    assert carried.all(Limit) == ()
    assert carried.low.tolist() == [2, 0]


def test_a_subproblem_is_infeasible_with_a_keep_and_not_without_it():
    fleet = fleet_of(dict.fromkeys("ab", PRICED), {"w": {}}, policy={"budget": 1})
    own = compile_fleet(fleet)
    kept = own.derive(add=[Keep(COMMAND, 0), Keep(COMMAND, 1)])
    assert find_shortage(subproblem(kept, kept.primitives)).source.rule == "budget"
    assert find_shortage(subproblem(kept, own.primitives)) is None
    assert find_shortage(kept.on_fleet(resolve_fleet(fleet))).source.rule == "budget"
