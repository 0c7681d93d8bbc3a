// What is wrong with a state that is not feasible, for the caller that chooses machines.
#pragma once

#include <algorithm>
#include <vector>

#include "common/random.h"
#include "common/types.h"
#include "state/search_state.h"

namespace fleetplan {

// About how many replicas would have to move for the state to be feasible.
inline double infeasibility(const SearchState& state) {
    double total = state.costs().priced_excess_over_ceilings() + kLeastOverload * state.violations();
    for (const Index machine : state.violated_machines().members()) {
        total += static_cast<double>(state.conflicts(machine));
        for (Index resource = 0; resource < state.model().resources(); ++resource) {
            const Amount overload = std::max<Amount>(0, -state.free(machine)[resource]);
            total += static_cast<double>(overload) * state.model().scale()[resource];
        }
    }
    for (const Index rule : state.violated_rules().members()) {
        total += static_cast<double>(state.excess(rule));
    }
    return total + state.assignment().unassigned();
}

// By resource, about how much more room would mend the state. A broken rule asks for that of a typical replica.
inline std::vector<double> missing_room(const SearchState& state) {
    const Model& model = state.model();
    std::vector<double> missing(model.resources());
    for (Index resource = 0; resource < model.resources(); ++resource) {
        Amount conflicts = state.violated_rules().size();
        for (const Index machine : state.violated_machines().members()) {
            conflicts += state.conflicts(machine);
            missing[resource] += static_cast<double>(std::max<Amount>(0, -state.free(machine)[resource]));
        }
        missing[resource] += static_cast<double>(conflicts) / model.scale()[resource];
        for (Index index = 0; index < state.assignment().replicas(); ++index) {
            if (state.replica(index).machine == kUnassigned) {
                missing[resource] += static_cast<double>(model.demand(state.replica(index).workload)[resource]);
            }
        }
    }
    return missing;
}

// Whether a replica's place costs something in an objective that is above its ceiling.
inline bool strains_ceiling(const SearchState& state, const Replica& replica) {
    const ObjectiveCosts& costs = state.costs();
    for (Index objective = 0; objective < count_of(costs.totals()); ++objective) {
        if (costs.above_ceiling(objective) && costs.place_cost(objective, replica, replica.machine) > 0) {
            return true;
        }
    }
    return false;
}

// The replicas that have a part in what is wrong: the unassigned ones, if any. Of a rule, one member is drawn.
inline std::vector<Index> conflicted_replicas(const SearchState& state, Random random) {
    std::vector<bool> blamed(state.model().workloads());
    for (const Index rule : state.violated_rules().members()) {
        const std::vector<Index>& members = state.model().rules().members_of(rule);
        if (!members.empty()) {
            blamed[members[random.below(count_of(members))]] = true;
        }
    }
    const auto is_conflicted = [&](const Replica& replica) {
        if (state.assignment().unassigned() > 0) {
            return replica.machine == kUnassigned;
        }
        const bool on_violated = is_machine(replica.machine) && state.violated_machines().contains(replica.machine);
        return on_violated || blamed[replica.workload] || strains_ceiling(state, replica);
    };
    std::vector<Index> found;
    for (Index index = 0; index < state.assignment().replicas(); ++index) {
        const Replica& replica = state.replica(index);
        if (!state.model().workload(replica.workload).daemon && is_conflicted(replica)) {
            found.push_back(index);
        }
    }
    return found;
}

}  // namespace fleetplan
