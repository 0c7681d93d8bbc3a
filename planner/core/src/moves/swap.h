#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "common/random.h"
#include "common/types.h"
#include "state/search_state.h"

namespace fleetplan {

// Let two replicas change places.
class Swap {
public:
    Swap(Index replica, Index partner, double estimate = 0)
        : replica_(replica), partner_(partner), estimate_(estimate) {}

    // The swap with a resident of `target` that has the lowest estimate, if that is no higher than `to_beat`.
    static std::optional<Swap> best_with(SearchState& state, Random& random, Index replica, Index target,
                                         double to_beat) {
        const Replica& moving = state.replica(replica);
        const Index source = moving.machine;
        const std::vector<Index>& residents = state.assignment().residents(target);
        const Index size = count_of(residents);
        const Index tried = std::min(size, kMostPartners);
        const Index first = tried < size ? random.below(size - tried + 1) : 0;
        const double base = state.replica_change(moving, target) - state.load_cost(source) - state.load_cost(target);
        std::optional<Swap> best;
        for (Index position = first; position < first + tried; ++position) {
            const Replica& partner = state.replica(residents[position]);
            if (partner.fixed) {
                continue;
            }
            const double estimate = base + state.replica_change(partner, source) +
                                    state.load_cost(source, &partner, &moving) +
                                    state.load_cost(target, &moving, &partner);
            const bool pointless = partner.workload == moving.workload && estimate > -kEpsilon;
            if (estimate >= to_beat + kEpsilon || pointless ||
                !state.assignment().allows(residents[position], source)) {
                continue;
            }
            if (estimate < to_beat - kEpsilon || random.below(kTieOdds) == 0) {
                best = Swap(replica, residents[position], estimate);
                to_beat = estimate;
            }
        }
        state.add_work(tried);
        return best;
    }

    Index partner() const { return partner_; }
    // The change in penalised cost, rules and GPU devices aside, and with each replica's flows taken on their own.
    double estimate() const { return estimate_; }

    // Make the move if it costs less than `threshold`. Return whether it was made.
    bool attempt(SearchState& state, double threshold) const {
        const Index source = state.replica(replica_).machine;
        state.relocate(replica_, state.replica(partner_).machine);
        state.relocate(partner_, source);
        return state.accept_below(threshold);
    }

private:
    static constexpr Index kMostPartners = 96;
    // One tie in so many goes to the later partner.
    static constexpr Index kTieOdds = 3;

    Index replica_;
    Index partner_;
    double estimate_;
};

}  // namespace fleetplan
