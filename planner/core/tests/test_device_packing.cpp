#include "check.h"
#include "gpu/device_packing.h"

namespace fleetplan::testing {
namespace {

TEST(backtracking_finds_what_best_fit_misses) {
    const std::vector<Amount> needs{440, 440, 320, 320, 240, 240};
    const auto masks = pack_devices({0, 0}, needs);
    CHECK(masks.has_value());
    Amount on_first = 0;
    for (Index need = 0; need < count_of(needs); ++need) {
        on_first += has_device((*masks)[need], 0) ? needs[need] : 0;
    }
    CHECK(on_first == kWholeGpu);
}

TEST(whole_devices_must_be_empty) {
    CHECK(pack_devices({0, 1, 0}, {2000}) == std::vector<DeviceMask>{0b101});
    CHECK(!pack_devices({0, 1, 1}, {2000}));
}

TEST(enough_volume_is_not_enough) { CHECK(!pack_devices({0, 0}, {600, 600, 600})); }

}  // namespace
}  // namespace fleetplan::testing
