"""Seeded random fleets. All are valid input, and across seeds they use every rule."""

import random

from fleetplan_models.custom import CustomFilter, CustomLimit
from fleetplan_models.fleet import Fleet

GOALS = ["moves", "preferences", "cost", "replicas", "machines", "balance"]
PORTS = ["tcp/80", "udp/80", "tcp/10.0.0.1:80", "tcp/10.0.0.2:80", "tcp/0.0.0.0:80", "tcp/[::]:80"]
GPU_MODELS = ["A10", "T4"]


def random_fleet(seed, *, purchases=False, survive=False, extensions=False):
    """Return a fleet small enough to search exhaustively. Over half have a valid end state."""
    return _Tiny(seed, purchases, survive, extensions).fleet()


def random_trade_off_fleet(seed, *, purchases=False, survive=False, medium=False):
    """Return a fleet that also has weighted ranks, soft limits, traffic, pools, quotas, gangs and health."""
    kind = _Medium if medium else _Tiny
    return Fleet.model_validate(_TradeOffs(seed, kind(seed, purchases, survive, False).document()).added())


def random_medium_fleet(seed, *, purchases=False, survive=False, extensions=False):
    """Return a fleet of 15 to 40 machines that usually has a valid end state."""
    return _Medium(seed, purchases, survive, extensions).fleet()


class _Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def some(self, **options):
        """Keep each `key=(probability, value)` with its probability."""
        return {key: value for key, (probability, value) in options.items() if self.chance(probability)}


class _Tiny:
    zones = ("a", "b")
    cpus = (3, 4, 4, 6, 8)
    # Scales the chance of each rule that narrows where a replica may go.
    strictness = 0.7

    def __init__(self, seed, purchases, survive, extensions):
        self.dice = _Dice(seed)
        self.purchases, self.survive, self.extensions = purchases, survive, extensions
        self.gpus, self.ports, self.licences = self.dice.chance(0.25), self.dice.chance(0.2), self.dice.chance(0.1)
        self.machines = [self.machine(number) for number in range(self.machine_count())]
        self.types = [
            self.instance_type(number) for number in range(self.dice.pick(1, 1 if survive else 2, 2) * purchases)
        ]

    def machine_count(self):
        return 2 if self.purchases else self.dice.pick(3 if self.survive else 2, 3, 3, 4)

    def sizes(self):
        """Return the most replicas of each workload."""
        if self.purchases and self.survive:
            return self.dice.pick((1, 1), (1, 1), (2,), (2,), (2, 1), (3,))
        if self.purchases or self.survive:
            return self.dice.pick((1, 1), (2, 1), (2, 1), (3,), (1, 1, 1), (2, 2) if not self.purchases else (2,))
        return self.dice.pick((2, 1), (2, 2), (3, 1), (3, 2), (1, 1, 1), (2, 1, 1), (2, 2, 1), (1, 1, 1, 1), (4,))

    def hardware(self, name):
        dice = self.dice
        cpu = dice.choice(self.cpus)
        taints = ["no-server", "no-job", "public-ip", "special", *["cordon", "cordon"] * self.extensions]
        found = {
            "name": name,
            "provider": dice.pick("aws", "aws", "gcp"),
            "region": dice.pick("eu", "eu", "us"),
            "arch": dice.pick("amd64", "amd64", "arm64"),
            "allocatable": {"cpu": cpu, "memory": f"{cpu * dice.pick(1, 2)}Gi"},
        } | dice.some(
            labels=(1 if self.survive else 0.9, {"rack": dice.pick("r1", "r2", "r3"), "gen": dice.pick("1", "2", "3")}),
            mesh_tags=(0.6, ["ssd"]),
            taints=(0.2 if self.extensions else 0.14, [dice.choice(taints)]),
            nominal=(0.15, {"cpu": cpu + 1}),
            provider_spec=(0.5, {"iops": dice.pick(100, 200)}),
            committed=(0.12, dice.pick({"cpu": 1}, {"cpu": 0.5}, {"memory": "1Gi"})),
        )
        if self.licences:
            found["allocatable"]["licences"] = dice.pick(0, 1, 2, 3)
        if self.gpus and dice.chance(0.8):
            found["gpus"] = {"count": dice.pick(1, 2, 2), "model": dice.choice(GPU_MODELS)}
            found |= dice.some(committed=(0.15, {"gpu": dice.pick(0.5, 1)}))
        return found

    def machine(self, number):
        dice = self.dice
        machine = self.hardware(f"m{number}") | dice.some(
            zone=(1 if self.survive else 0.95, self.zones[number] if number < 2 else dice.choice(self.zones)),
            keep=(0.1, True),
            market=(0.07, "spot"),
            instance_type=(0.3, "t0"),
        )
        if dice.chance(0.75):
            machine |= dice.pick({"price": 1}, {"price": 2}, {"price": 0.35}, {"price": 3}, {"price_per_month": 1000})
        if "instance_type" in machine and self.purchases:
            machine = {"committed": {}, "gpus": {"count": 0}} | machine
        elif not self.licences and dice.chance(0.04):
            del machine["allocatable"]
        return machine

    def instance_type(self, number):
        dice = self.dice
        kind = self.hardware(f"t{number}") | {"price": dice.pick(0.5, 1, 1.2, 2.5)}
        kind["zones"] = dice.sample(["a", "b", "c"], dice.pick(1, 1, 2))
        return kind | dice.some(
            spot_price=(0.3, 0.25), max_count=(1 if self.survive else 0.8, dice.pick(0, 1, 1, 2, 2))
        )

    def commitments(self):
        dice = self.dice
        for kind in self.types:
            for _ in range(dice.pick(0, 0, 0, 1, 1, 2)):
                count = dice.pick(1, 1, 2, {"min": 0, "max": 2}, {"min": 1, "max": 2})
                zone = dice.some(zone=(0.4, dice.choice([*kind["zones"], "a"])))
                yield {"instance_type": kind["name"], "count": count, "price": dice.pick(0.3, 0.6)} | zone
        for _ in range(dice.pick(0, 0, 0, 1, 1, 2) * self.purchases):
            yield {"provider": dice.pick("aws", "gcp"), "spend": dice.pick(0.7, 1.4), "discount": dice.pick(0.3, 0.5)}

    def axis(self):
        dice, names = self.dice, [machine["name"] for machine in self.machines]
        axes = [
            {"nodes": dice.sample(names, max(len(names) * 2 // 3, 1))},
            {"regions": ["eu"]},
            {"zones": dice.sample(self.zones, len(self.zones) - 1)},
            {"providers": ["aws"]},
            {"mesh_tags": ["ssd"]},
            {"labels": {"rack": "r1"}},
            *[{"gpu_models": [dice.choice(GPU_MODELS)]}] * self.gpus,
        ]
        if self.extensions and dice.chance(0.5):
            tests = [
                {"key": "zone", "values": ["a", "c"]},
                {"key": "machine", "operator": "NotIn", "values": ["m0"]},
                {"key": "rack", "operator": dice.pick("Exists", "Exists", "DoesNotExist")},
                {"key": "gen", "operator": dice.pick("Gt", "Lt"), "values": ["2"]},
            ]
            axes = [{"match": [dice.choice(tests)]}, {"match_any": [[test] for test in dice.sample(tests, 2)]}]
        return dice.choice(axes)

    def layer(self):
        layers = [{"constraints": text} for text in ("cpu=4", "mem=4G", "arch=amd64", "cores=3 mem=", "cpu=")]
        layers += [{"provider_constraints": "zone=a"}, {"provider_constraints": "instance-type=t0"}]
        if any("provider_spec" in machine for machine in self.machines):
            layers.append({"provider_constraints": "iops=150"})
        return self.dice.choice(layers)

    def requests(self):
        dice = self.dice
        return dice.some(
            cpu=(0.85, dice.pick(0.5, 1, 1, 2, 2, 3)),
            memory=(0.4, dice.pick("512Mi", "1Gi", "2Gi", "3Gi")),
            gpu=(0.5 * self.gpus * self.strictness, dice.pick(0.25, 0.5, 0.5, 0.6, 1, 1, 2)),
            licences=(0.5 * self.licences * self.strictness, 1),
        )

    def selector(self):
        by_label = {"labels": {"tier": self.dice.pick("x", "y")}}
        return self.dice.pick(
            by_label, by_label, {}, {"match": [{"key": "tier", "operator": "NotIn", "values": ["x"]}]}
        )

    def spread(self):
        dice = self.dice
        asks = dice.some(max_skew=(0.6, dice.pick(0, 1, 1, 1, 2)), max_per_domain=(0.3, dice.pick(1, 2)))
        asks |= dice.some(min_domains=(0.25, dice.pick(1, 2, 2, 3)))
        soft = dice.some(soft=(0.6, True), weight=(0.4, dice.pick(2, 0.5)))
        more = dice.some(selector=(0.4, self.selector()), count_tainted=(0.3, True)) if self.extensions else {}
        return {"over": dice.pick("zone", "zone", "rack", "machine")} | (asks or {"max_skew": 1}) | soft | more

    def peer(self, names):
        if self.extensions and self.dice.chance(0.4):
            return {"selector": self.selector()}
        return {"workload": self.dice.choice(names)}

    def workload(self, name, most, names):
        dice, strict = self.dice, self.strictness
        others = [other for other in names if other != name] or names
        separation = self.peer(names) | dice.some(over=(0.35, dice.pick("zone", "rack")), allow=(0.3, 1))
        colocation = self.peer(others) | dice.some(over=(0.4 * self.extensions, dice.pick("zone", "rack")))
        required = (self.axis() if dice.chance(0.15) else {}) | dice.some(
            tolerates=(0.35, dice.sample(["no-server", "no-job", "special", "cordon"], 2)),
            requires_taint=(0.03 * strict, dice.pick("public-ip", "ssd", "ssd")),
        )
        workload = {"name": name, "replicas": most, "requests": self.requests(), "required": required} | dice.some(
            replicas=(0.4, {"min": dice.pick(0, 1, 1, most // 2), "max": most}),
            value=(0.25, dice.pick(0, 0.5, 2, 3)),
            archetype=(0.25, dice.pick("server", "job", "appliance" if most == 1 else "server")),
            service=(0.2, "shop"),
            category=(0.4, "build"),
            labels=(0.8 * self.extensions, {"tier": dice.pick("x", "y")}),
            max_per_machine=(0.75, dice.pick(2, "any", "any")),
            prefer=(0.25, [self.axis() | {"weight": dice.pick(1, 2, 0.5)} for _ in range(dice.pick(1, 1, 2))]),
            spread=(0.25, [self.spread() for _ in range(dice.pick(1, 1, 1, 2))]),
            separate_from=(0.17, [separation]),
            colocate_with=(0.14 * strict, [colocation]),
            host_ports=(0.6 * self.ports * strict, [dice.choice(PORTS)]),
            spot=(0.5 if self.purchases else 0.3, dice.pick(True, 0.5, 0.34)),
            movable=(0.1 * strict, dice.pick(False, False, True)),
            quorum=(0.2 if most > 2 else 0.03, True),
            essential=(0.2 * self.survive, False),
            on_failure=(0.15 * self.survive, "drop"),
        )
        if workload.get("archetype") != "appliance":
            workload |= dice.some(
                rollout=(0.35, {"max_surge": dice.pick(0, 1, 2), "max_unavailable": dice.pick(1, 1, 0)})
            )
        return workload | (self.layer() if dice.chance(0.08 * strict) else {})

    def daemon(self):
        dice = self.dice
        return (
            {"name": "agent", "replicas": "every"}
            | dice.some(
                requests=(0.8, {"cpu": dice.pick(0.5, 1)}),
                required=(0.35, self.axis()),
                host_ports=(0.3 * self.ports * self.strictness, [dice.choice(PORTS)]),
                labels=(0.3 * self.extensions, {"tier": "x"}),
            )
            | dice.some(
                requests=(0.25 * self.gpus, {"gpu": 0.25}), required=(0.3 * self.gpus, {"gpu_models": GPU_MODELS})
            )
        )

    def homes(self, workload, most):
        """Choose where replicas are running now, which may well break rules."""
        dice = self.dice
        count = 1 if workload.get("archetype") == "appliance" else dice.pick(most, most, most, most - 1, most + 1)
        if workload.get("max_per_machine") or dice.chance(0.1):
            return dice.choices(self.machines, k=count)
        return dice.sample(self.machines, min(count, len(self.machines)))

    def start(self, workload, most):
        dice = self.dice
        homes = self.homes(workload, most)
        devices = []
        if gpu := workload["requests"].get("gpu"):
            wanted = max(1, int(gpu))
            homes = [home for home in homes if home.get("gpus", {}).get("count", 0) >= wanted]
            devices = [sorted(dice.sample(range(home["gpus"]["count"]), wanted)) for home in homes]
            workload |= dice.some(running_devices=(0.6, devices))
        workload["running"] = [home["name"] for home in homes]
        if self.extensions and homes and dice.chance(0.2):
            old = {"machine": homes[0]["name"], "requests": workload["requests"] | {"cpu": dice.pick(0.5, 1, 2)}}
            workload["outdated"] = [old | ({"devices": devices[0]} if "running_devices" in workload else {})]

    def policy(self):
        dice = self.dice
        return dice.some(
            goals=(0.7, dice.sample(GOALS, dice.randint(1, 3))),
            max_moves=(0.12, dice.pick(0, 1, 2)),
            budget=(0.2 if self.purchases else 0.08, dice.pick(2, 3, 4.5, 6)),
            headroom=(0.15, {dice.pick("cpu", "cpu", "memory", "memory_mb"): dice.pick(0.1, 0.25, 0.5)}),
            caps=(0.15, [{"category": "build", "max": dice.pick(1, 2, 3)}]),
            survive=(self.survive, dice.pick("machine", "machine", "zone", "zone", "rack")),
        )

    def document(self):
        dice, sizes = self.dice, self.sizes()
        daemons = [self.daemon()] if dice.chance(0.25) else []
        names = [f"w{number}" for number in range(len(sizes))]
        peers = names + [daemon["name"] for daemon in daemons]
        workloads = [self.workload(name, most, peers) for name, most in zip(names, sizes, strict=True)]
        if len(workloads) > 1 and dice.chance(0.06):
            workloads[0]["colocate_with"], workloads[1]["colocate_with"] = ["w1"], ["w0"]
            workloads[1]["replicas"] = workloads[0]["replicas"] if "archetype" not in workloads[1] else 1
        for workload, most in zip(workloads, sizes, strict=True):
            if dice.chance(0.6):
                self.start(workload, most)
        budgets = [{"workloads": names[:2], "max_unavailable": dice.pick(0, 1, 1)}]
        return {
            "defaults": self.layer() if dice.chance(0.04 * self.strictness) else {},
            "services": {"shop": self.layer() if dice.chance(0.3 * self.strictness) else {}},
            "taints": {"special": "repels"} | ({"cordon": "repels-new"} if self.extensions else {}),
            "policy": self.policy(),
            "machines": self.machines,
            "instance_types": self.types,
            "commitments": list(self.commitments()),
            "workloads": workloads + daemons,
        } | dice.some(disruption_budgets=(0.2 * self.extensions, budgets))

    def fleet(self):
        fleet = Fleet.model_validate(self.document())
        rules = self.dice.some(limit=(0.15, self.custom_limit()), filter=(0.1, CustomFilter("licensed", _licensed)))
        return fleet.with_rules(*rules.values()) if self.extensions else fleet

    def custom_limit(self):
        return CustomLimit("power", _power, self.dice.pick(3, 4, 5), self.dice.pick("machine", "rack", None))


def _licensed(workload, machine, _):
    return workload.name not in ("w0", "agent") or (machine.name != "m1" and machine.zone != "c")


def _power(workload):
    return {"w0": 2, "w1": 1}.get(workload.name, 0)


class _Medium(_Tiny):
    """The same rules, held loosely enough that dozens of workloads can all meet them."""

    zones = ("a", "b", "c")
    cpus = (6, 8, 8, 12, 16)
    strictness = 0.3

    def machine_count(self):
        return self.dice.randint(15, 40)

    def sizes(self):
        count = len(self.machines) * 2 // 3 if self.survive else len(self.machines)
        return [self.dice.pick(1, 1, 2, 2, 3, 3, 4) for _ in range(count)]

    def instance_type(self, number):
        return super().instance_type(number) | {"max_count": self.dice.pick(2, 5, 10)}

    def spread(self):
        spread = super().spread()
        if spread.get("soft"):
            return spread
        return {"over": spread["over"], "max_skew": self.dice.pick(1, 1, 2)}

    def layer(self):
        return {"constraints": self.dice.pick("cpu=8", "mem=8G", "arch=amd64")}

    def peer(self, names):
        return {"workload": self.dice.choice(names)}

    def workload(self, name, most, names):
        workload = super().workload(name, most, names)
        required = workload["required"]
        if required.keys() - {"tolerates"}:
            # So narrow a filter may leave room for few replicas, or none.
            workload["replicas"] = {"min": 0, "max": most}
            workload |= {"movable": True}
        if "colocate_with" in workload:
            workload |= {"max_per_machine": "any", "replicas": {"min": 0, "max": most}, "movable": True}
        if self.survive and (most < 3 or isinstance(workload["replicas"], dict)):
            workload.pop("quorum", None)
        return workload

    def daemon(self):
        return {"name": "agent", "replicas": "every", "requests": {"cpu": 0.5}}

    def homes(self, workload, most):
        pinned = not workload.get("movable", workload.get("archetype") != "appliance")
        plain = [machine for machine in self.machines if not machine.keys() & {"taints", "market"}]
        return self.dice.sample(plain if pinned else self.machines, min(most, len(plain)))

    def policy(self):
        policy = super().policy()
        scaled = {
            "max_moves": len(self.machines),
            "budget": 1.5 * len(self.machines),
            "caps": [{"category": "build", "max": 3 * len(self.machines) // 2}],
            "headroom": {"cpu": 0.1},
        }
        return policy | {key: value for key, value in scaled.items() if key in policy}

    def custom_limit(self):
        return CustomLimit("power", _power, 4)


class _TradeOffs:
    """Adds to a fleet's document, with dice of its own."""

    def __init__(self, seed, document):
        self.dice, self.document = _Dice(f"trade-offs {seed}"), document
        self.machines, self.policy = document["machines"], document["policy"]
        self.workloads = [each for each in document["workloads"] if each["replicas"] != "every"]
        self.names = [each["name"] for each in document["workloads"]]

    def added(self):
        dice = self.dice
        goals = dice.sample([*GOALS, "risk", *["overload", "traffic"] * 2], dice.randint(0, 4))
        goals = list(dict.fromkeys(goals))
        if len(goals) > 1 and dice.chance(0.4):
            goals[:2] = [{goal: dice.pick(1, 2, 0.25, 730) for goal in goals[:2]}]
        self.policy["goals"] = goals
        self.policy |= dice.some(multi_arch=(0.6, True))
        for workload in self.workloads:
            self.workload(workload)
        for machine in self.machines:
            self.machine(machine)
        for chance, add in ((0.6, self.soft_limits), (0.6, self.traffic), (0.3, self.pools), (0.2, self.quota)):
            if dice.chance(chance):
                add()
        self.policy |= dice.some(transient=(0.25, ["cpu"]))
        return self.document

    def workload(self, workload):
        dice = self.dice
        separation = {"workload": dice.choice(self.names), "soft": True, "weight": dice.pick(1, 3, 0.5)}
        separation |= dice.some(over=(0.5, dice.pick("zone", "rack")), allow=(0.2, 1))
        workload |= dice.some(move_cost=(0.4, dice.pick(0, 2, 2, 5)), separate_from=(0.25, [separation]))
        workload |= dice.some(
            colocate_with=(0.08, [{"workload": workload["name"], "over": dice.pick("zone", "rack", "machine")}]),
            unready=(0.15, workload.get("running", [])[:1]),
        )

    def machine(self, machine):
        dice = self.dice
        machine |= dice.some(down=(0.07, True), sovereign_group=(0.08, "prod"))
        if dice.chance(0.1) and machine is not self.machines[0] and "instance_type" not in machine:
            for field in ("allocatable", "nominal", "committed"):
                machine.pop(field, None)

    def soft_limits(self):
        dice = self.dice
        self.policy["soft_limit"] = dice.some(cpu=(0.8, dice.pick(0.1, 0.3333, 0.5)), memory=(0.4, dice.pick(0.3, 0.5)))
        for entry in (*self.machines, *self.document["instance_types"]):
            entry |= dice.some(soft_limit=(0.2, {"cpu": dice.pick(0, 1, 2.5)}))

    def traffic(self):
        dice = self.dice
        self.document["traffic"] = [
            {"between": dice.sample(self.names, 2), "amount": dice.pick(1, 10, 0.3)}
            | dice.some(over=(0.4, dice.pick("zone", "rack")))
            for _ in range(dice.randint(1, len(self.names)) if len(self.names) > 1 else 0)
        ]

    def pools(self):
        dice, scale = self.dice, max(1, len(self.machines) // 3)
        rules = dice.some(min=(0.6, scale * dice.pick(1, 2)), max=(0.5, scale * dice.pick(2, 3)))
        rules |= dice.some(limits=(0.3, {"cpu": scale * dice.pick(8, 12, 16)}))
        self.document["pools"] = [{"name": "p"} | rules]
        for machine in self.machines:
            machine |= dice.some(pool=(0.7, "p"))

    def quota(self):
        self.policy["quotas"] = [{"requests": {"cpu": self.dice.pick(1.5, 2, 3) * len(self.workloads)}}]
