"""Whatever first fit admits, the verifier accepts."""

import random

import pytest

from fleetplan.explainer.explain import explain
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.problem.naming import end_state, layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.admission.admit import admit
from fleetplan.solve.admission.batch import admit_batch
from fleetplan.verifier import verify
from fleetplan_models.plan import Plan
from support.random_fleets import random_fleet, random_medium_fleet


def emptied(fleet):
    """Nothing runs, so that nothing is wrong before the admission."""
    fresh = {"running": (), "running_devices": None, "outdated": ()}
    return fleet.replace(workloads=[each.replace(**fresh) for each in fleet.workloads])


def ordinary(fleet):
    return [each.name for each in resolve_fleet(fleet).workloads if not each.daemon]


def faults(fleet, admissions):
    """Return what is broken once these are carried out."""
    placement = {name: [] for name in ordinary(fleet)}
    devices, bought = {}, {}
    for admission in admissions:
        for name, machines in {admission.workload: admission.machines, **admission.companions}.items():
            placement[name] += machines
        for name, found in admission.gpu_devices.items():
            devices.setdefault(name, []).extend(found)
        bought |= {purchase.name: purchase for purchase in admission.buy}
    end = Plan(placement=placement, gpu_devices=devices, buy=list(bought.values()))
    return verify(fleet, with_daemons(fleet, end))


def with_daemons(fleet, end):
    named = end_state(problem := compile_fleet(fleet), layout_of(problem, end))
    assert [purchase.name for purchase in named.buy] == [purchase.name for purchase in end.buy]
    return named


def new_faults(fleet, admissions):
    """Return the violations that the empty fleet did not have."""
    before = {each.message for each in faults(fleet, [])}
    # A spread that counts other workloads need only stay attainable by the replicas that they lack.
    shared = [f", {each.name} is " for each in fleet.workloads if any(spread.selector for spread in each.spread)]
    found = (each for each in faults(fleet, admissions) if each.message not in before)
    return [each for each in found if each.rule != "spread" or not any(name in each.message for name in shared)]


@pytest.mark.parametrize("buy", [False, True])
@pytest.mark.parametrize(("make", "seeds"), [(random_fleet, 250), (random_medium_fleet, 15)])
def test_admission_never_breaks_a_rule(make, seeds, buy):
    admitted = 0
    for seed in range(seeds):
        fleet = emptied(make(seed, purchases=buy, extensions=seed % 2 == 0))
        names = random.Random(seed).sample(ordinary(fleet), len(ordinary(fleet)))
        answers = list(admit_batch(fleet, names, buy=buy).values())
        assert new_faults(fleet, answers) == [], seed
        admitted += sum(len(each.machines) for each in answers)
    assert admitted > seeds


def test_admission_takes_the_first_machine_that_explain_clears():
    agreed = 0
    for seed in range(300):
        fleet = random_fleet(seed, extensions=seed % 2 == 0)
        for workload in resolve_fleet(fleet).workloads:
            if workload.daemon or workload.spec.colocate_with or len(workload.spec.running) >= workload.low:
                continue
            answer = admit(fleet, workload.name)
            clear = [name for name, found in explain(fleet, workload.name).machines.items() if not found]
            if answer.admitted:
                assert answer.machines[0] == clear[0], seed
                agreed += 1
            else:
                assert not answer.machines and all(answer.candidates.values()), seed
    assert agreed > 100
