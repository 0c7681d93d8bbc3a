#include "check.h"
#include "fleet.h"
#include "moves/shift.h"

namespace fleetplan::testing {
namespace {

TEST(a_shift_that_mends_an_overload_is_made) {
    Fleet fleet({4, 4}, {3});
    fleet.add(0, 0);
    const Index second = fleet.add(0, 0);
    const auto state = fleet.state();
    CHECK(!state->feasible());
    CHECK(near(Shift(second, 1).estimate(*state), -(kLeastOverload + 2)));
    CHECK(Shift(second, 1).attempt(*state, 0));
    CHECK(state->feasible() && state->free(0)[0] == 1 && state->free(1)[0] == 1);
}

TEST(a_shift_that_costs_too_much_changes_nothing) {
    Fleet fleet({4, 4}, {3});
    fleet.objective().away = {5};
    const Index replica = fleet.add(0, 0, 0);
    const auto state = fleet.state();
    CHECK(!Shift(replica, 1).attempt(*state, 4));
    CHECK(state->replica(replica).machine == 0 && state->costs().totals()[0] == 0);
    CHECK(Shift(replica, 1).attempt(*state, 6));
    CHECK(state->costs().totals()[0] == 5);
}

TEST(no_threshold_lets_a_shift_break_a_ceiling) {
    Fleet fleet({4, 4}, {3});
    fleet.objective().away = {5};
    const Index replica = fleet.add(0, 0, 0);
    const auto state = fleet.state();
    state->costs().set_ceilings({4});
    CHECK(!Shift(replica, 1).attempt(*state, 100));
}

TEST(a_shift_pays_for_the_machine_that_it_opens_and_saves_the_one_that_it_empties) {
    Fleet fleet({4, 4}, {1});
    fleet.objective().machine = {7, 2};
    const Index replica = fleet.add(0, 0);
    const auto state = fleet.state();
    CHECK(near(Shift(replica, 1).estimate(*state), -5));
    CHECK(Shift(replica, 1).attempt(*state, 0) && state->costs().totals()[0] == 2);
}

TEST(a_shift_brings_back_a_replica_that_was_left_out) {
    Fleet fleet({4}, {1});
    fleet.objective().left_out = {3};
    const Index replica = fleet.add(0, kLeftOut);
    const auto state = fleet.state();
    CHECK(state->costs().totals()[0] == 3);
    CHECK(Shift(replica, 0).attempt(*state, 0) && state->costs().totals()[0] == 0);
}

}  // namespace
}  // namespace fleetplan::testing
