#pragma once

#include "common/types.h"
#include "state/search_state.h"

namespace fleetplan {

// Move one replica to another machine, leave it out, or bring it back.
class Shift {
public:
    Shift(Index replica, Index target) : replica_(replica), target_(target) {}

    // The change in penalised cost, rules and GPU devices aside. It changes nothing.
    double estimate(const SearchState& state) const {
        const Replica& moving = state.replica(replica_);
        const Index source = moving.machine;
        double change = state.replica_change(moving, target_);
        change += state.load_cost(source, nullptr, &moving) - state.load_cost(source);
        change += state.load_cost(target_, &moving) - state.load_cost(target_);
        if (is_machine(source) && state.assignment().tenants(source) == 1) {
            change -= state.costs().priced_machine(source);
        }
        if (is_machine(target_) && state.assignment().tenants(target_) == 0) {
            change += state.costs().priced_machine(target_);
        }
        return change;
    }

    // Make the move if it costs less than `threshold`. Return whether it was made.
    bool attempt(SearchState& state, double threshold) const {
        state.relocate(replica_, target_);
        return state.accept_below(threshold);
    }

private:
    Index replica_;
    Index target_;
};

}  // namespace fleetplan
