#include "check.h"
#include "fleet.h"
#include "moves/insertion.h"

namespace fleetplan::testing {
namespace {

Index insert(const Fleet& fleet, Index replica) {
    const auto state = fleet.state();
    Random random(1);
    const std::vector<Index>& machines = state->open_machines(fleet.replicas[replica].workload);
    Insertion(replica, count_of(fleet.machines)).apply(*state, random, machines);
    return state->replica(replica).machine;
}

TEST(a_replica_goes_where_most_room_is_left) {
    Fleet fleet({2, 9, 5}, {3});
    CHECK(insert(fleet, fleet.add(0, kUnassigned)) == 1);
}

TEST(a_rule_outweighs_room) {
    Fleet fleet({2, 90, 5}, {3});
    fleet.data.rules.add_limit(fleet.tally(fleet.each_machine(), 0), 1);
    fleet.add(0, 1);
    CHECK(insert(fleet, fleet.add(0, kUnassigned)) == 2);
}

TEST(a_replica_that_fits_nowhere_overloads_least) {
    Fleet fleet({2, 4, 3}, {5});
    CHECK(insert(fleet, fleet.add(0, kUnassigned)) == 1);
}

TEST(a_replica_that_is_barred_everywhere_stays_unassigned) {
    Fleet fleet({9, 9}, {1});
    fleet.data.access[0][0] = Access::kBarred;
    fleet.machines[1].open = false;
    CHECK(insert(fleet, fleet.add(0, kUnassigned)) == kUnassigned);
}

TEST(each_slot_takes_one_replica) {
    Fleet fleet({9, 2}, {1});
    const std::vector<Index> replicas{fleet.add(0, kUnassigned), fleet.add(0, kUnassigned)};
    const auto search = fleet.search();
    search->set_slots({0, 0}, {0}, {1});
    search->insert_into_slots(replicas, 1);
    CHECK(search->state().replica(0).machine == 1 && search->state().replica(1).machine == kUnassigned);
}

}  // namespace
}  // namespace fleetplan::testing
