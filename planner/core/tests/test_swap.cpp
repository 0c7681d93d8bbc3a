#include "check.h"
#include "fleet.h"
#include "moves/swap.h"

namespace fleetplan::testing {
namespace {

// Machine 0 holds 4 and 3 in a room of 6. Machine 1 holds 1 and 3 in a room of 5.
Fleet overloaded_by_one() {
    Fleet fleet({6, 5}, {4, 3, 1, 3});
    for (Index workload = 0; workload < 4; ++workload) {
        fleet.add(workload, workload / 2);
    }
    return fleet;
}

TEST(the_best_swap_mends_what_no_shift_can) {
    const auto state = overloaded_by_one().state();
    Random random(1);
    const auto swap = Swap::best_with(*state, random, 0, 1, 0);
    CHECK(swap && swap->partner() == 3 && near(swap->estimate(*state), -(kLeastOverload + 1)));
    CHECK(swap->attempt(*state, 0) && state->feasible());
    CHECK(state->replica(0).machine == 1 && state->replica(3).machine == 0);
}

TEST(a_fixed_replica_is_no_partner) {
    Fleet fleet = overloaded_by_one();
    fleet.replicas[3].fixed = true;
    Random random(1);
    CHECK(!Swap::best_with(*fleet.state(), random, 0, 1, 0));
}

TEST(a_replica_that_is_barred_from_the_source_is_no_partner) {
    Fleet fleet = overloaded_by_one();
    fleet.data.access = Matrix<Access>(2, 2, Access::kOpen);
    fleet.data.access[1][0] = Access::kBarred;
    fleet.data.workloads[3].profile = 1;
    Random random(1);
    CHECK(!Swap::best_with(*fleet.state(), random, 0, 1, 0));
}

TEST(a_swap_that_breaks_a_rule_is_rolled_back) {
    Fleet fleet({9, 9}, {1, 1});
    fleet.data.rules.add_limit(fleet.tally(fleet.each_machine(), 0), 1);
    const Index replica = fleet.add(0, 0);
    fleet.add(0, 1);
    const Index partner = fleet.add(1, 1);
    const auto state = fleet.state();
    CHECK(!Swap(replica, partner).attempt(*state, 0.5));
    CHECK(state->feasible() && state->conflicts(1) == 0 && state->replica(partner).machine == 1);
}

}  // namespace
}  // namespace fleetplan::testing
