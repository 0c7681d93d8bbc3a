// Which replica a step of the search moves, and where to.
#pragma once

#include <vector>

#include "common/random.h"
#include "common/types.h"
#include "search/tuning.h"
#include "state/search_state.h"

namespace fleetplan {

// The replica that a step moves, and what the rules that its estimate leaves out might give back.
struct Pick {
    Index replica = kNone;
    double relief = 0;
    // A resource that its machine is short of, if that is why it was picked.
    Index short_resource = kNone;
};

// Random draws, biased towards what is wrong or costly, and towards the places that would mend it.
class Selection {
public:
    Selection(SearchState& state, Random& random, const Tuning& tuning);

    bool has_movable() const { return !movable_.empty(); }

    // A replica that has a part in a violation. That violation grows dearer.
    Pick from_violation();
    // Any replica, but more often one that costs something where it is.
    Pick costly();
    // A movable resident, or kNone.
    Index resident_of(Index machine);
    // From here on, `costly` draws more often the replicas of workloads with a high stake.
    void favour(std::vector<double> stakes);
    // kUnassigned if the replica has nowhere to go. It may first exchange homes with another of its workload.
    Index target_for(Index replica, Index short_resource);

private:
    Pick from_machine(Index machine);
    Index member_of(Index rule);
    Index with_high_stake();
    Index vacant_home(Index replica);
    Index beside_partner(Index replica);
    Index beside(Index replica, Index workload, Index scope);
    Index in_domain_of(Index replica, Index place, Index scope);
    Index roomy_machine(Index replica, Index resource);
    Index any_machine(Index replica);
    const std::vector<std::vector<Index>>& open_machines_by_bucket(Index scope);

    template <typename Container>
    Index any_of(const Container& values) {
        return values.empty() ? kNone : values[random_.below(count_of(values))];
    }

    SearchState& state_;
    Random& random_;
    const Tuning& tuning_;
    std::vector<Index> movable_;
    std::vector<double> stakes_;
    // By scope and bucket. A scope's are listed when they are first asked for.
    std::vector<std::vector<std::vector<Index>>> open_machines_;
};

}  // namespace fleetplan
