#include "check.h"
#include "pricing/branch_and_bound.h"
#include "pricing/ruin_and_recreate.h"

namespace fleetplan::testing {
namespace {

// The densest shape comes first in any greedy fill, but two of the second are worth more.
Knapsack misleading() { return {{7, 5}, {1, 2}, Matrix<Amount>(2, 1, {6, 5}), {0, 0}, {10}, {}}; }

TEST(ruin_and_recreate_gets_past_the_greedy_column) {
    CHECK(RuinAndRecreate(misleading(), 1).solve({}, 50).column == Column{1, 1});
}

TEST(branch_and_bound_proves_the_best_column) {
    BranchAndBound search(misleading(), {1.0}, {1, 2});
    CHECK(search.root_bound() >= 10);
    const PricingResult result = search.solve(0, 1000);
    CHECK(result.proved && result.column == Column{1, 1});
}

TEST(branch_and_bound_proves_nothing_when_cut_short) {
    CHECK(!BranchAndBound(misleading(), {1.0}, {1, 2}).solve(0, 1).proved);
}

}  // namespace
}  // namespace fleetplan::testing
