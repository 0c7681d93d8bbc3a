#include "check.h"
#include "fleet.h"

namespace fleetplan::testing {
namespace {

// Four machines in two zones, and two workloads with replicas on these machines.
Fleet zoned(const std::vector<Index>& first, const std::vector<Index>& second = {}) {
    Fleet fleet({9, 9, 9, 9}, {1, 1});
    fleet.data.rules.add_scope({0, 0, 1, 1}, false);
    for (const Index machine : first) {
        fleet.add(0, machine);
    }
    for (const Index machine : second) {
        fleet.add(1, machine);
    }
    return fleet;
}

constexpr Index kZones = 0;

TEST(a_guarded_limit_binds_only_beside_its_guard) {
    for (const Index guard_machine : {1, 2}) {
        Fleet fleet = zoned({0, 1}, {guard_machine});
        const Index rule = fleet.data.rules.add_limit(fleet.tally(kZones, 0), 0, fleet.tally(kZones, 1));
        CHECK(fleet.state()->excess(rule) == (guard_machine == 1 ? 2 : 0));
    }
}

TEST(an_affinity_counts_the_replicas_that_lack_a_partner) {
    Fleet fleet = zoned({0, 2, 3}, {1});
    const Index rule = fleet.data.rules.add_affinity(fleet.tally(kZones, 0), fleet.tally(kZones, 1));
    CHECK(fleet.state()->excess(rule) == 2);
}

TEST(a_spread_counts_its_skew_and_its_missing_domains) {
    Fleet fleet = zoned({0, 0, 1});
    const Index skew = fleet.data.rules.add_spread(fleet.tally(kZones, 0), 1, kUnlimited, 0);
    const Index domains = fleet.data.rules.add_spread(fleet.tally(kZones, 0), kUnlimited, kUnlimited, 2);
    CHECK(fleet.state()->excess(skew) == 2 && fleet.state()->excess(domains) == 1);
}

TEST(a_machine_that_is_off_is_not_the_emptiest) {
    Fleet fleet = zoned({0, 0, 1, 2});
    const Index rule = fleet.data.rules.add_spread(fleet.tally(fleet.each_machine(), 0), 1, kUnlimited, 0);
    CHECK(fleet.state()->excess(rule) == 1);
    fleet.machines[3].stays_on = false;
    CHECK(fleet.state()->excess(rule) == 0);
}

TEST(a_gang_counts_the_replicas_outside_its_fullest_domain) {
    Fleet fleet = zoned({0, 2, 3, 3});
    const Index rule = fleet.data.rules.add_gang(fleet.tally(kZones, 0));
    CHECK(fleet.state()->excess(rule) == 1);
}

TEST(a_share_is_rounded_down) {
    Fleet fleet = zoned({0, 1, 2});
    const Index first_zone = fleet.data.rules.add_scope({0, 0, kNone, kNone}, false);
    const Index rule = fleet.data.rules.add_share_limit(fleet.tally(first_zone, 0), 0.5);
    CHECK(fleet.state()->excess(rule) == 1);
}

TEST(a_soft_rule_costs_and_violates_nothing) {
    Fleet fleet = zoned({0, 0, 1});
    fleet.objective().excesses = {{fleet.data.rules.add_limit(fleet.tally(kZones, 0), 1, kNone, true), 4}};
    CHECK(fleet.state()->feasible() && fleet.state()->costs().totals()[0] == 8);
}

TEST(crowding_counts_each_replica_in_a_crowded_domain) {
    Fleet fleet = zoned({0, 1, 2}, {0, 0, 0, 3});
    fleet.objective().excesses = {
        {fleet.data.rules.add_crowding(fleet.tally(kZones, 0), fleet.tally(kZones, 1), 1), 1}};
    CHECK(fleet.state()->costs().totals()[0] == 2);
}

TEST(a_weighted_limit_counts_its_excess_in_replicas) {
    Fleet fleet = zoned({0, 0, 1});
    const Index rule = fleet.data.rules.add_limit(fleet.data.rules.add_tally(kZones, {0}, {500}), 900);
    CHECK(fleet.state()->excess(rule) == 2);
}

TEST(rules_that_name_nothing_are_refused) {
    Fleet fleet = zoned({});
    CHECK(refuses([&] { fleet.data.rules.add_limit(7, 1); }));
    CHECK(refuses([&] { fleet.tally(kZones, 2); }));
    CHECK(refuses([&] { fleet.data.rules.add_scope({0}, false); }));
}

}  // namespace
}  // namespace fleetplan::testing
