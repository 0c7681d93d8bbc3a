#include <map>

#include "check.h"
#include "common/count_map.h"
#include "common/random.h"

namespace fleetplan::testing {
namespace {

TEST(it_agrees_with_a_tree_as_keys_come_and_go) {
    constexpr Index kKeys = 60;
    CountMap counts;
    std::map<Index, Amount> expected;
    Random random(3);
    for (int step = 0; step < 3000; ++step) {
        const Index key = random.below(kKeys);
        const Amount change = expected[key] > 0 && random.below(3) > 0 ? -1 : 1;
        CHECK(counts.add(key, change) == (expected[key] += change));
        const Index other = random.below(kKeys);
        CHECK(counts.get(other) == expected[other]);
    }
}

}  // namespace
}  // namespace fleetplan::testing
