#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "common/random.h"
#include "common/types.h"
#include "moves/shift.h"
#include "state/search_state.h"

namespace fleetplan {

// Move a replica to a machine, and make room for it there by shifting residents away, one after another, for as long
// as that gains. It lands a large replica, which no swap with one small one can.
class Ejection {
public:
    Ejection(Index replica, Index target, Index destinations)
        : replica_(replica), target_(target), destinations_(destinations) {}

    // Make the move if it costs less than `threshold`. Return whether it was made.
    bool attempt(SearchState& state, Random& random, double threshold) const {
        const Index source = state.replica(replica_).machine;
        state.relocate(replica_, target_);
        for (Index ejected = 0; ejected < kMostEjected; ++ejected) {
            // Even an empty target would not make up for the rest.
            if (state.least_change() - state.load_cost(target_) - state.load_cost(source) >= threshold) {
                break;
            }
            if (!eject_one(state, random, source)) {
                break;
            }
        }
        return state.accept_below(threshold);
    }

private:
    static constexpr Index kMostEjected = 12;
    static constexpr Index kMostResidents = 96;
    static constexpr Index kMostFailures = 3;

    struct Choice {
        Index position = kNone;
        Index destination = kNone;
        double estimate = -kEpsilon;
    };

    // Try the source and a random machine for every resident, and its home for one that is away.
    Choice choose(SearchState& state, Random& random, Index source, Index first, Index count) const {
        const ResidentTable& residents = state.movable_residents(target_);
        const std::vector<Index>& machines = state.open_machines(state.replica(replica_).workload);
        Choice best;
        const Index draws = machines.empty() ? 0 : destinations_;
        for (Index draw = 0; draw <= draws; ++draw) {
            const Index destination = draw == 0 ? source : machines[random.below(count_of(machines))];
            if (destination == target_ || !is_machine(destination)) {
                continue;
            }
            std::array<float, kMostResidents> costs;
            sweep(state, destination, first, count, costs.data());
            const double base = -state.load_cost(target_) - state.load_cost(destination);
            for (Index offset = 0; offset < count; ++offset) {
                const Index position = first + offset;
                const double estimate =
                    base + costs[offset] + state.replica_change(residents.replica(position), destination);
                if (estimate < best.estimate && may_go(state, residents.number(position), destination)) {
                    best = {position, destination, estimate};
                }
            }
            state.add_work(count * (8 + state.loads()) / 8);
        }
        for (Index position = first; position < first + count; ++position) {
            const Index home = residents.replica(position).home;
            const Index number = residents.number(position);
            if (home != kNone && home != target_ && state.assignment().machine(home).open &&
                may_go(state, number, home)) {
                const double estimate = Shift(number, home).estimate(state);
                state.add_work(2 + state.loads() / 2);
                if (estimate < best.estimate) {
                    best = {position, home, estimate};
                }
            }
        }
        return best;
    }

    // The table still lists those that this trial has ejected.
    bool may_go(const SearchState& state, Index resident, Index destination) const {
        return state.replica(resident).machine == target_ && state.assignment().allows(resident, destination) &&
               !state.is_at_limit(state.replica(resident).workload, destination);
    }

    void sweep(const SearchState& state, Index destination, Index first, Index count, float* costs) const {
        std::fill_n(costs, count, 0.0F);
        for (Index load = 0; load < state.loads(); ++load) {
            const float* amounts = state.movable_residents(target_).amounts(load) + first;
            const LoadCurve here = state.load_curve(target_, load, state.replica(replica_), 0);
            const LoadCurve there = state.load_curve(destination, load, state.replica(replica_), 0);
            for (Index offset = 0; offset < count; ++offset) {
                costs[offset] += here.cost_of(-amounts[offset]) + there.cost_of(amounts[offset]);
            }
        }
    }

    bool eject_one(SearchState& state, Random& random, Index source) const {
        const ResidentTable& residents = state.movable_residents(target_);
        const Index count = std::min(residents.size(), kMostResidents);
        const Index first = random.below(residents.size() - count + 1);
        const Choice choice = choose(state, random, source, first, count);
        if (choice.position == kNone) {
            return false;
        }
        state.relocate(residents.number(choice.position), choice.destination);
        return true;
    }

    Index replica_;
    Index target_;
    Index destinations_;
};

}  // namespace fleetplan
