#pragma once

#include <cstdint>

#include "common/types.h"

namespace fleetplan {

// A linear congruential generator. Unlike <random>'s distributions, it draws the same numbers on every platform.
class Random {
public:
    explicit Random(std::uint64_t seed) : state_(seed) {}

    // A whole number from 0 up to, but not including, `end`; 0 if `end` is 0.
    Index below(Index end) { return static_cast<Index>((next() * static_cast<std::uint64_t>(end)) >> kBits); }

    // A number strictly between 0 and 1.
    double uniform() { return (below(kSteps) + 0.5) / kSteps; }

private:
    static constexpr int kBits = 31;
    static constexpr Index kSteps = 1 << 30;

    // The high bits of the state, since the low ones have short periods.
    std::uint64_t next() {
        state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
        return state_ >> (64 - kBits);
    }

    std::uint64_t state_;
};

}  // namespace fleetplan
