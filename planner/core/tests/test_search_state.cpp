#include "check.h"
#include "common/random.h"
#include "fleet.h"

namespace fleetplan::testing {
namespace {

constexpr Index kMachines = 6;
constexpr Index kWorkloads = 4;

// Every kind of rule and of cost at once.
Fleet with_everything() {
    Fleet fleet({9, 7, 8, 5, 9, 6}, {1, 2, 3, 2});
    RuleSet& rules = fleet.data.rules;
    const Index zones = rules.add_scope({0, 0, 1, 1, 2, kNone}, false);
    const Index machines = fleet.each_machine();
    rules.add_limit(fleet.tally(machines, 0), 1);
    rules.add_limit(fleet.tally(zones, 1), 1, fleet.tally(zones, 2));
    rules.add_affinity(fleet.tally(machines, 2), fleet.tally(machines, 3));
    rules.add_spread(fleet.tally(machines, 1), 1, 2, 3);
    rules.add_spread(rules.add_tally(machines, {0, 1, 2}, {1, 1, 1}), 1, kUnlimited, 0);
    rules.add_share_limit(fleet.tally(rules.add_scope({0, kNone, 0, kNone, kNone, kNone}, false), 3), 0.5);
    rules.add_gang(fleet.tally(zones, 3));
    fleet.data.workloads[1].gpu_need = 600;
    for (Machine& machine : fleet.machines) {
        machine.stays_on = machine.candidate == 0;
    }
    fleet.data.candidates.assign(kMachines, {2, 0});

    Objective& objective = fleet.objective();
    objective.away = {1, 2, 3, 4};
    objective.left_out = {2, 0, 1, 5};
    objective.machine = {1, 2, 3, 4, 5, 6};
    objective.assignment = {{0, kNone, 0, kNone}, Matrix<double>(1, kMachines, {0, 1, 0, 2, 0, 3})};
    objective.arrival = {{kNone, 0, 0, kNone}, Matrix<double>(1, kMachines, {1, 1, 0, 0, 0, 7})};
    objective.excesses = {{rules.add_spread(fleet.tally(zones, 0), 1, kUnlimited, 0, true), 3},
                          {rules.add_crowding(fleet.tally(zones, 0), fleet.tally(zones, 2), 1), 2}};
    objective.overuses = {{{1, 2, 3, 2}, {4, 4.5, 5, 2, 9, 0}, 0.5}};
    objective.localities = {{fleet.tally(machines, 0), fleet.tally(machines, 1), 10},
                            {fleet.tally(zones, 1), fleet.tally(zones, 3), 6},
                            {fleet.tally(zones, 2), fleet.tally(zones, 2), 4}};
    for (Index replica = 0; replica < 4 * kWorkloads; ++replica) {
        fleet.add(replica % kWorkloads, replica % kMachines, replica % 5 - 1);
    }
    return fleet;
}

void check_equal(const SearchState& state, const SearchState& fresh) {
    CHECK(near(state.costs().totals()[0], fresh.costs().totals()[0]));
    CHECK(state.broken_soft_rules().size() == fresh.broken_soft_rules().size());
    CHECK(state.violations() == fresh.violations());
    for (Index machine = 0; machine < kMachines; ++machine) {
        const ResidentTable& residents = state.movable_residents(machine);
        CHECK(residents.size() == fresh.movable_residents(machine).size());
        for (Index position = 0; position < residents.size(); ++position) {
            const Replica& resident = state.replica(residents.number(position));
            CHECK(resident.machine == machine);
            CHECK(residents.amounts(0)[position] == static_cast<float>(state.model().demand(resident.workload)[0]));
        }
        CHECK(state.free(machine)[0] == fresh.free(machine)[0] && state.conflicts(machine) == fresh.conflicts(machine));
    }
    for (Index rule = 0; rule < count_of(state.model().rules().rules()); ++rule) {
        CHECK(state.excess(rule) == fresh.excess(rule));
    }
}

TEST(after_any_trials_the_state_is_what_a_fresh_one_would_be) {
    Fleet fleet = with_everything();
    const auto state = fleet.state();
    Random random(7);
    for (int trial = 0; trial < 400; ++trial) {
        for (Index steps = 1 + random.below(3); steps > 0; --steps) {
            const Index replica = random.below(count_of(fleet.replicas));
            const Index target = random.below(8) == 0 ? kLeftOut : random.below(kMachines);
            if (target != state->replica(replica).machine) {
                state->relocate(replica, target);
            }
        }
        state->accept_below(random.below(2) == 0 ? 1e9 : 0);
        for (Index replica = 0; replica < count_of(fleet.replicas); ++replica) {
            fleet.replicas[replica].machine = state->replica(replica).machine;
        }
        check_equal(*state, *fleet.state());
    }
}

TEST(a_locality_costs_the_share_that_is_remote) {
    Fleet fleet({9, 9}, {1, 1});
    const Index machines = fleet.each_machine();
    fleet.objective().localities = {{fleet.tally(machines, 0), fleet.tally(machines, 1), 8}};
    for (const Index machine : {0, 0, 0, 1}) {
        fleet.add(0, machine);
    }
    fleet.add(1, 1);
    CHECK(near(fleet.state()->costs().totals()[0], 6));
}

TEST(a_transient_resource_is_taken_only_away_from_home) {
    Fleet fleet({0, 5}, {3});
    fleet.data.resources[0].transient = true;
    const Index replica = fleet.add(0, 0, 0);
    const auto state = fleet.state();
    CHECK(state->feasible());
    state->relocate(replica, 1);
    state->commit();
    CHECK(state->free(0)[0] == 0 && state->free(1)[0] == 2);
}

TEST(a_replica_on_a_missing_machine_is_refused) {
    Fleet fleet({9}, {1});
    fleet.add(0, 1);
    CHECK(refuses([&] { fleet.state(); }));
}

}  // namespace
}  // namespace fleetplan::testing
