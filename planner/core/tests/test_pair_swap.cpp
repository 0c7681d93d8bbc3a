#include "check.h"
#include "fleet.h"
#include "moves/pair_swap.h"

namespace fleetplan::testing {
namespace {

// Machine 0 is over by 1 with a replica of 5, and machine 1 has 1 to spare beside two replicas of 2.
Fleet off_by_one() {
    Fleet fleet({4, 5}, {5, 2});
    fleet.add(0, 0);
    fleet.add(1, 1);
    fleet.add(1, 1);
    return fleet;
}

TEST(two_for_one_mends_what_no_swap_can) {
    const auto state = off_by_one().state();
    Random random(1);
    CHECK(!Swap::best_with(*state, random, 0, 1, -0.5));
    CHECK(PairSwap(0, 1, 1).attempt(*state, random, -0.5) && state->feasible());
    CHECK(state->replica(0).machine == 1 && state->replica(1).machine == 0 && state->replica(2).machine == 0);
}

TEST(with_no_third_replica_the_companion_goes_back) {
    Fleet fleet = off_by_one();
    fleet.replicas[2].fixed = true;
    const auto state = fleet.state();
    Random random(1);
    CHECK(!PairSwap(0, 1, 1).attempt(*state, random, 100));
    CHECK(state->replica(1).machine == 1 && state->free(1)[0] == 1);
}

}  // namespace
}  // namespace fleetplan::testing
