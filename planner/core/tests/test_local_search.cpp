#include "check.h"
#include "fleet.h"
#include "search/diagnosis.h"

namespace fleetplan::testing {
namespace {

constexpr Work kAmpleWork = 200000;

// Nine replicas that fill three machines exactly, all on the first.
Fleet heaped() {
    Fleet fleet({20, 20, 20}, {11, 5, 4, 9, 8, 3, 7, 7, 6});
    for (Index workload = 0; workload < 9; ++workload) {
        fleet.add(workload, 0, 0);
    }
    return fleet;
}

TEST(it_finds_a_perfect_packing) {
    const auto search = heaped().search();
    search->run(kAmpleWork, true);
    CHECK(search->improvements() == 1);
    std::vector<Amount> load(3);
    for (Index replica = 0; replica < 9; ++replica) {
        load[search->best_machines()[replica]] += search->state().model().demand(replica)[0];
    }
    CHECK(load == std::vector<Amount>{20, 20, 20});
}

TEST(it_keeps_the_cheapest_feasible_state) {
    Fleet fleet = heaped();
    fleet.objective().away = {1, 1, 1, 1, 1, 1, 5, 5, 5};
    const auto search = fleet.search(0.3);
    search->tuning.temperature = 1;
    search->run(kAmpleWork, false);
    CHECK(search->best_totals()[0] == 6);
}

TEST(it_moves_no_fixed_replica) {
    Fleet fleet = heaped();
    fleet.replicas[0].fixed = fleet.replicas[3].fixed = true;
    const auto search = fleet.search();
    search->run(kAmpleWork, true);
    CHECK(search->state().replica(0).machine == 0 && search->state().replica(3).machine == 0);
}

TEST(it_says_how_much_room_is_missing) {
    Fleet fleet({5, 5}, {4});
    for (const Index machine : {0, 0, 1}) {
        fleet.add(0, machine);
    }
    const auto search = fleet.search();
    search->run(kAmpleWork / 10, true);
    CHECK(search->improvements() == 0 && missing_room(search->state())[0] == 3);
    CHECK(conflicted_replicas(search->state(), Random(1)).size() == 2);
}

}  // namespace
}  // namespace fleetplan::testing
