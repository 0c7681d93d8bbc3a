#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "common/random.h"
#include "common/types.h"
#include "moves/shift.h"
#include "state/search_state.h"

namespace fleetplan {

// Greedy insertion: put an unassigned replica on the best of a sample of machines, even if it breaks a rule there.
// The best adds least penalised cost, and then has the most room left.
class Insertion {
public:
    // It looks at `tries` machines, and at more while each of them would be violated.
    Insertion(Index replica, Index tries) : replica_(replica), tries_(tries) {}

    // Return the position in `machines` of the one that took the replica, or kNone if none may.
    Index apply(SearchState& state, Random& random, const std::vector<Index>& machines) const {
        const Index position = choose(state, random, machines);
        if (position != kNone) {
            state.relocate(replica_, machines[position]);
            state.commit();
        }
        return position;
    }

private:
    static constexpr Index kPersistence = 8;
    static constexpr Work kWorkPerTry = 3;
    // Room left breaks ties, so it weighs far less than any violation.
    static constexpr double kTightnessWeight = 0.01;
    static constexpr double kMostCopies = 1e6;

    Index choose(SearchState& state, Random& random, const std::vector<Index>& machines) const {
        const Index size = count_of(machines);
        const Index most_tries = std::min(size, kPersistence * tries_);
        const Index start = random.below(size);
        const double relief = most_rule_relief(state);
        double least = std::numeric_limits<double>::infinity();
        Index chosen = kNone;
        for (Index tried = 0; tried < most_tries && (tried < tries_ || least >= kLeastOverload); ++tried) {
            const Index position = most_tries == size ? (start + tried) % size : random.below(size);
            const Index machine = machines[position];
            const double tie_break = tightness(state, machine);
            state.add_work(kWorkPerTry);
            const double at_best = Shift(replica_, machine).estimate(state) + tie_break - relief;
            if (at_best >= least || !state.assignment().allows(replica_, machine)) {
                continue;
            }
            state.relocate(replica_, machine);
            const double cost = state.evaluate() + tie_break;
            state.rollback();
            if (cost < least) {
                least = cost;
                chosen = position;
            }
        }
        return chosen;
    }

    // About the most that one more replica can save in the hard rules that span machines.
    double most_rule_relief(const SearchState& state) const {
        const RuleSet& rules = state.model().rules();
        double relief = 0;
        for (const Index rule : rules.rules_of(state.replica(replica_).workload)) {
            if (!rules.rules()[rule].soft) {
                relief += static_cast<double>(state.excess(rule)) * state.penalties().rule[rule];
            }
        }
        return relief;
    }

    // A small cost that falls as the machine has more left of what the replica asks for.
    double tightness(const SearchState& state, Index machine) const {
        const Model& model = state.model();
        const Amount* demand = model.demand(state.replica(replica_).workload);
        double asked = kEpsilon;
        double left = 0;
        for (Index resource = 0; resource < model.resources(); ++resource) {
            const double scale = model.scale()[resource];
            const double weight = static_cast<double>(demand[resource]) * scale;
            const double copies = static_cast<double>(state.free(machine)[resource] - demand[resource]) * scale;
            asked += weight;
            left += weight * std::min(kMostCopies, copies);
        }
        return kTightnessWeight / (2 + std::max(-1.0, left / asked));
    }

    Index replica_;
    Index tries_;
};

}  // namespace fleetplan
