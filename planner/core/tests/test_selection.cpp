#include "check.h"
#include "fleet.h"

namespace fleetplan::testing {
namespace {

// Far too little to find one machine among 2,000 by blind draws.
constexpr Work kLittleWork = 3000;

Fleet with_many_machines() { return {std::vector<Amount>(2000, 9), {1, 1}}; }

TEST(a_replica_finds_its_partner_among_many_machines) {
    Fleet fleet = with_many_machines();
    const Index machines = fleet.each_machine();
    fleet.data.rules.add_affinity(fleet.tally(machines, 0), fleet.tally(machines, 1));
    fleet.add(0, 5);
    fleet.replicas[fleet.add(1, 1234)].fixed = true;
    const auto search = fleet.search();
    search->run(kLittleWork, true);
    CHECK(search->state().replica(0).machine == 1234);
}

TEST(a_replica_goes_to_the_home_of_another_of_its_workload) {
    Fleet fleet = with_many_machines();
    fleet.objective().away = {1, 0};
    // The second may not leave the even machines, and its own home is an odd one.
    std::vector<Index> parity;
    for (Index machine = 0; machine < count_of(fleet.machines); ++machine) {
        parity.push_back(machine % 2);
    }
    fleet.data.rules.add_limit(fleet.tally(fleet.data.rules.add_scope(parity, false), 0), 1);
    fleet.add(0, 1, 10);
    fleet.add(0, 2, 11);
    const auto search = fleet.search(0.3);
    search->run(kLittleWork, false);
    CHECK(search->best_totals()[0] == 0);
}

}  // namespace
}  // namespace fleetplan::testing
