import fleetplan
from fleetplan_models.errors import Diagnostic
from fleetplan_models.plan import Risk
from fleetplan_models.pool import PoolSize, SizeChange
from support.shorthand import fleet_of, plan_of

KIND = {"name": "t", "price": 1, "zones": ["z1", "z2"], "allocatable": {"cpu": 4}}


def page(fleet):
    return fleetplan.runbook(fleet, fleetplan.plan(fleet, workers=1, time_limit=120))


def test_a_stop_names_its_replica_and_no_other():
    kafka = {"kind": "StatefulSet", "replicas": 2, "running": "ab", "replica_names": ["kafka-0", "kafka-1"]}
    text = page(fleet_of("abc", {"kafka": kafka | {"required": {"nodes": ["a", "c"]}}}))
    assert "- [ ] Stop `kafka-1` of `kafka` (`StatefulSet`) on `b`" in text and "kafka-0" not in text


def test_a_commitment_is_a_step():
    deal = {"instance_type": "t", "count": {"min": 0, "max": 5}, "price": 0.5}
    text = page(
        fleet_of({"a": {"instance_type": "t"}}, {"w": {"running": "a"}}, instance_types=[KIND], commitments=[deal])
    )
    assert "- [ ] Commit: `reserve 1 t for 12 months" in text and "no changes" not in text


def test_risks_and_warnings_are_quoted():
    found = plan_of(
        {"w": "a"}, "+w@a", risks=[Risk(workload="w", message="<b>one zone")], warnings=[Diagnostic(message="@all")]
    )
    text = fleetplan.runbook(fleet_of("a", {"w": {}}), found)
    assert "- **Risk:** `<b>one zone`" in text and "- **Warning:** `@all`" in text


def test_pools_have_their_sizes_and_an_autoscaler_is_warned_of():
    def text(autoscaler):
        machines = {"a": {"instance_type": "t", "zone": "z1", "pool": "p|q"}}
        pool = {"name": "p|q", "autoscaler": autoscaler}
        fleet = fleet_of(machines, {"w": {"running": "a", "requests": {"cpu": 1}}}, instance_types=[KIND], pools=[pool])
        zones = {"z1": SizeChange(before=1, after=0), "z2": SizeChange(before=0, after=1)}
        order = {"name": "n", "instance_type": "t", "zone": "z2", "pool": "p|q"}
        sizes = {"p|q": PoolSize(before=1, after=1, zones=zones)}
        return fleetplan.runbook(
            fleet, plan_of({"w": "n"}, "+n | +w@n | -w@a | -a", buy=[order], release=["a"], pools=sizes)
        )

    assert "| `p\\|q` | `z2` | 0 | 1 |" in text(None) and "autoscaler" not in text(None)
    for phrase in ("remove `n` while still empty", "in the place of `a`", "1 machine less than half full (`n`)"):
        assert phrase in text("karpenter")
