#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "common/random.h"
#include "common/types.h"
#include "state/search_state.h"

namespace fleetplan {

// Let two replicas change places.
class Swap {
public:
    Swap(Index replica, Index partner) : replica_(replica), partner_(partner) {}

    // The swap with a resident of `target` that has the lowest estimate, if that is no higher than `to_beat`.
    static std::optional<Swap> best_with(SearchState& state, Random& random, Index replica, Index target,
                                         double to_beat) {
        const Replica& moving = state.replica(replica);
        const Index source = moving.machine;
        const ResidentTable& residents = state.movable_residents(target);
        const Index count = std::min(residents.size(), kMostPartners);
        const Index first = count < residents.size() ? random.below(residents.size() - count + 1) : 0;
        std::array<float, kMostPartners> load_costs;
        sweep(state, moving, target, first, count, load_costs.data());

        const double base = state.replica_change(moving, target) - state.load_cost(source) - state.load_cost(target);
        std::optional<Swap> best;
        for (Index offset = 0; offset < count; ++offset) {
            const Replica& partner = residents.replica(first + offset);
            const Swap swap(replica, residents.number(first + offset));
            // At home, a replica takes no transient resource, which the sweep does not know.
            double estimate = partner.at_home_on(source) && state.replica(swap.partner_).machine == target
                                  ? swap.estimate(state)
                                  : base + load_costs[offset] + state.replica_change(partner, source);
            if (estimate >= to_beat + kTie || (partner.workload == moving.workload && estimate > -kTie)) {
                continue;
            }
            // Or else a partner that may not come would be chosen every time.
            estimate += state.limit_cost(source, partner.workload, moving.workload);
            if (estimate >= to_beat + kTie) {
                continue;
            }
            const bool preferred = estimate < to_beat - kTie || random.below(kTieOdds) == 0;
            // The table still lists those that the trial has taken away.
            if (preferred && state.replica(swap.partner_).machine == target &&
                state.assignment().allows(swap.partner_, source)) {
                best = swap;
                to_beat = estimate;
            }
        }
        state.add_work(count * (kLoadsPerWork + state.loads()) / kLoadsPerWork);
        return best;
    }

    Index partner() const { return partner_; }

    // The change in penalised cost, rules and GPU devices aside, and with each replica's flows taken on their own.
    double estimate(const SearchState& state) const {
        const Replica& first = state.replica(replica_);
        const Replica& second = state.replica(partner_);
        return state.replica_change(first, second.machine) + state.replica_change(second, first.machine) +
               state.load_cost(first.machine, &second, &first) - state.load_cost(first.machine) +
               state.load_cost(second.machine, &first, &second) - state.load_cost(second.machine);
    }

    // Make the move if it costs less than `threshold`. Return whether it was made.
    bool attempt(SearchState& state, double threshold) const {
        const Index source = state.replica(replica_).machine;
        state.relocate(replica_, state.replica(partner_).machine);
        state.relocate(partner_, source);
        return state.accept_below(threshold);
    }

private:
    static constexpr Index kMostPartners = 96;
    // Estimates this close are a tie, and one tie in so many goes to the later partner.
    static constexpr double kTie = 1e-6;
    static constexpr Index kTieOdds = 3;
    static constexpr Index kLoadsPerWork = 8;

    // Work out the load cost of both machines after a swap with each of `count` residents of the target.
    static void sweep(const SearchState& state, const Replica& moving, Index target, Index first, Index count,
                      float* costs) {
        std::fill_n(costs, count, 0.0F);
        for (Index load = 0; load < state.loads(); ++load) {
            const float* amounts = state.movable_residents(target).amounts(load) + first;
            const LoadCurve there = state.load_curve(target, load, moving, 1);
            const LoadCurve here = state.load_curve(moving.machine, load, moving, -1);
            for (Index offset = 0; offset < count; ++offset) {
                costs[offset] += there.cost_of(-amounts[offset]) + here.cost_of(amounts[offset]);
            }
        }
    }

    Index replica_;
    Index partner_;
};

}  // namespace fleetplan
