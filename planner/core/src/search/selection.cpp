#include "search/selection.h"

#include <utility>

namespace fleetplan {
namespace {

// How many replicas are drawn in search of one that costs something where it is.
constexpr Index kCostlyDraws = 4;
// One costly pick in so many starts from a soft rule that is broken.
constexpr Index kSoftRuleOdds = 4;
// Of so many targets, one is to be left out and four more are a vacant home, where those are possible.
constexpr Index kTargetOdds = 16;
constexpr Index kHomewardOdds = 4;
// How many machines are drawn from a domain in search of one that the replica may use.
constexpr Index kDomainDraws = 4;

}  // namespace

Selection::Selection(SearchState& state, Random& random, const Tuning& tuning)
    : state_(state), random_(random), tuning_(tuning), open_machines_(state.model().rules().scopes().size()) {
    for (Index replica = 0; replica < state.assignment().replicas(); ++replica) {
        if (!state.replica(replica).fixed) {
            movable_.push_back(replica);
        }
    }
}

Pick Selection::from_violation() {
    const std::vector<Index>& machines = state_.violated_machines().members();
    const Index drawn = random_.below(state_.violations());
    if (drawn < count_of(machines)) {
        return from_machine(machines[drawn]);
    }
    const Index rule = state_.violated_rules().members()[drawn - count_of(machines)];
    double& penalty = state_.penalties().rule[rule];
    Penalties::raise(penalty, tuning_.penalty_growth);
    return {member_of(rule), penalty};
}

Pick Selection::from_machine(Index machine) {
    Penalties& penalties = state_.penalties();
    Index short_resource = kNone;
    Index overloads = 0;
    for (Index resource = 0; resource < state_.model().resources(); ++resource) {
        if (state_.free(machine)[resource] < 0) {
            short_resource = random_.below(++overloads) == 0 ? resource : short_resource;
            Penalties::raise(penalties.overload[machine][resource], tuning_.penalty_growth);
        }
    }
    if (state_.conflicts(machine) > 0) {
        Penalties::raise(penalties.conflict[machine], tuning_.penalty_growth);
    }
    return {resident_of(machine), 0, short_resource};
}

Index Selection::resident_of(Index machine) {
    const ResidentTable& residents = state_.movable_residents(machine);
    if (residents.size() == 0) {
        return kNone;
    }
    // One that is away already is cheaper to move, and only such a one frees a transient resource.
    Index position = random_.below(residents.size());
    for (Index draw = 1; draw < tuning_.away_draws && residents.replica(position).home == machine; ++draw) {
        position = random_.below(residents.size());
    }
    return residents.number(position);
}

Index Selection::member_of(Index rule) {
    const Index workload = any_of(state_.model().rules().members_of(rule));
    return workload == kNone ? kNone : any_of(state_.assignment().replicas_of(workload));
}

Pick Selection::costly() {
    const IndexSet& broken = state_.broken_soft_rules();
    if (!broken.empty() && random_.below(kSoftRuleOdds) == 0) {
        return {member_of(any_of(broken.members())), 0};
    }
    if (!stakes_.empty()) {
        return {with_high_stake(), 0};
    }
    Index drawn = kNone;
    for (Index draw = 0; draw < kCostlyDraws; ++draw) {
        drawn = any_of(movable_);
        const Replica& replica = state_.replica(drawn);
        if (state_.costs().priced_replica(replica, replica.machine) > 0) {
            break;
        }
    }
    return {drawn, 0};
}

void Selection::favour(std::vector<double> stakes) {
    require(count_of(stakes) == state_.model().workloads(), "each workload needs a stake");
    stakes_ = std::move(stakes);
}

// A tournament of 1, 2, 4 or more replicas, so that every order of magnitude gets its turns.
Index Selection::with_high_stake() {
    const auto stake = [this](Index replica) { return stakes_[state_.replica(replica).workload]; };
    Index winner = any_of(movable_);
    for (Index rivals = (1 << random_.below(tuning_.tournament_doublings + 1)) - 1; rivals > 0; --rivals) {
        const Index rival = any_of(movable_);
        winner = stake(rival) > stake(winner) ? rival : winner;
    }
    return winner;
}

Index Selection::target_for(Index index, Index short_resource) {
    const Index drawn = random_.below(kTargetOdds);
    if (drawn == 0 && state_.assignment().allows(index, kLeftOut)) {
        return kLeftOut;
    }
    Index target = drawn <= kHomewardOdds ? vacant_home(index) : kNone;
    if (target == kNone && random_.uniform() < tuning_.partner_share) {
        target = beside_partner(index);
    }
    if (is_machine(target)) {
        return target;
    }
    return short_resource != kNone && random_.below(2) == 0 ? roomy_machine(index, short_resource) : any_machine(index);
}

// In a full fleet, a blind draw would rarely meet the little room that is left.
Index Selection::roomy_machine(Index index, Index resource) {
    Index roomiest = any_machine(index);
    for (Index draw = 1; draw < tuning_.room_draws && is_machine(roomiest); ++draw) {
        const Index other = any_machine(index);
        if (state_.free(other)[resource] > state_.free(roomiest)[resource]) {
            roomiest = other;
        }
    }
    return roomiest;
}

// Replicas of one workload are alike, so one that is away may take the home of any other that is.
Index Selection::vacant_home(Index index) {
    const Replica& replica = state_.replica(index);
    if (replica.at_home_on(replica.machine)) {
        return kNone;
    }
    const Index other = any_of(state_.assignment().replicas_of(replica.workload));
    const Replica& sibling = state_.replica(other);
    if (other != index && !sibling.fixed && !sibling.at_home_on(sibling.machine)) {
        if (sibling.at_home_on(replica.machine) || replica.at_home_on(sibling.machine)) {
            // Changing places then brings one of them home.
            return sibling.machine;
        }
        state_.exchange_homes(index, other);
    }
    return replica.home != kNone && state_.assignment().machine(replica.home).open ? replica.home : kNone;
}

// A flow, an affinity or a gang gains only in the domain of a partner, which a blind draw would rarely hit.
Index Selection::beside_partner(Index index) {
    const Index workload = state_.replica(index).workload;
    const RuleSet& rules = state_.model().rules();
    const std::vector<Flow>& flows = state_.model().flows(workload);
    const std::vector<Index>& attractions = rules.attractions(workload);
    const Index drawn = random_.below(count_of(flows) + count_of(attractions));
    if (drawn < count_of(flows)) {
        const Flow& flow = flows[drawn];
        return beside(index, random_.uniform() < tuning_.sibling_share ? workload : flow.partner, flow.scope);
    }
    if (attractions.empty()) {
        return kNone;
    }
    const Rule& rule = rules.rules()[attractions[drawn - count_of(flows)]];
    return beside(index, any_of(rules.tallies()[rule.other == kNone ? rule.tally : rule.other].members), rule.scope);
}

Index Selection::beside(Index index, Index workload, Index scope) {
    const Index partner = workload == kNone ? kNone : any_of(state_.assignment().replicas_of(workload));
    return partner == kNone ? kNone : in_domain_of(index, state_.replica(partner).machine, scope);
}

Index Selection::in_domain_of(Index index, Index place, Index scope) {
    const Index bucket = state_.counts().bucket(scope, place);
    if (bucket == kNone) {
        return kNone;
    }
    if (state_.model().rules().scopes()[scope].per_machine) {
        return state_.assignment().machine(place).open ? place : kNone;
    }
    const std::vector<Index>& machines = open_machines_by_bucket(scope)[bucket];
    for (Index draw = 0; draw < kDomainDraws && !machines.empty(); ++draw) {
        if (const Index machine = any_of(machines); state_.assignment().allows(index, machine)) {
            return machine;
        }
    }
    return kNone;
}

const std::vector<std::vector<Index>>& Selection::open_machines_by_bucket(Index scope) {
    std::vector<std::vector<Index>>& buckets = open_machines_[scope];
    if (buckets.empty()) {
        buckets.resize(state_.model().rules().scopes()[scope].buckets);
        for (Index machine = 0; machine < state_.assignment().machines(); ++machine) {
            const Index bucket = state_.counts().bucket(scope, machine);
            if (bucket != kNone && state_.assignment().machine(machine).open) {
                buckets[bucket].push_back(machine);
            }
        }
    }
    return buckets;
}

// A move within a domain leaves the rules over it as they are, so it is the likelier to pass.
Index Selection::any_machine(Index index) {
    const Replica& replica = state_.replica(index);
    const Index scope = state_.model().rules().binding_scope(replica.workload);
    if (scope != kNone && random_.uniform() < tuning_.domain_share) {
        if (const Index machine = in_domain_of(index, replica.machine, scope); machine != kNone) {
            return machine;
        }
    }
    const std::vector<Index>& machines = state_.open_machines(replica.workload);
    return machines.empty() ? kUnassigned : any_of(machines);
}

}  // namespace fleetplan
