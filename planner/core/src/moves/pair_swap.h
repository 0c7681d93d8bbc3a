#pragma once

#include "common/random.h"
#include "common/types.h"
#include "moves/swap.h"
#include "state/search_state.h"

namespace fleetplan {

// Swap two replicas for one. That passes on amounts of room which are the difference of no two sizes.
class PairSwap {
public:
    // The companion is on the replica's machine or on the target, and goes to the other. The third is chosen.
    PairSwap(Index replica, Index companion, Index target)
        : replica_(replica), companion_(companion), target_(target) {}

    // Make the best such move if it costs less than `threshold`. Return whether it was made.
    bool attempt(SearchState& state, Random& random, double threshold) const {
        const Index source = state.replica(replica_).machine;
        const Index other_side = state.replica(companion_).machine == source ? target_ : source;
        if (companion_ == replica_ || !state.assignment().allows(companion_, other_side)) {
            return false;
        }
        state.relocate(companion_, other_side);
        const auto swap = Swap::best_with(state, random, replica_, target_, threshold - state.least_change());
        if (!swap) {
            state.rollback();
            return false;
        }
        return swap->attempt(state, threshold);
    }

private:
    Index replica_;
    Index companion_;
    Index target_;
};

}  // namespace fleetplan
