#include "search/local_search.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "moves/insertion.h"
#include "moves/shift.h"
#include "moves/swap.h"

namespace fleetplan {
namespace {

constexpr Work kWorkPerStep = 6;
// Penalties decay after so many steps, and so many more for each open machine and each rule.
constexpr double kDecaySteps = 2000;
constexpr double kDecayStepsPerMachine = 20;
constexpr double kDecayStepsPerRule = 2.5;
// A lower priced cost must differ by this much to be an improvement.
constexpr double kLeastGain = 1e-7;
// How many replicas are drawn in search of one that costs something where it is.
constexpr Index kCostlyDraws = 4;
// Of so many targets, one is to be left out and four more are the replica's home, where those are possible.
constexpr Index kTargetOdds = 16;
constexpr Index kHomewardOdds = 4;
// A swap changes two replicas of a machine, and so may mend two of its conflicts.
constexpr Amount kMostConflictsMended = 2;
constexpr Index kMostTries = 1 << 20;

template <typename Container>
Index any_of(const Container& values, Random& random) {
    return values.empty() ? kNone : values[random.below(count_of(values))];
}

}  // namespace

LocalSearch::LocalSearch(std::shared_ptr<const Model> model, std::vector<Machine> machines, Matrix<Amount> room,
                         const std::vector<Replica>& replicas, std::uint64_t seed)
    : state_(std::move(model), std::move(machines), std::move(room), replicas),
      random_(seed),
      best_machines_(replicas.size(), kUnassigned),
      best_totals_(state_.costs().totals()) {
    for (Index replica = 0; replica < count_of(replicas); ++replica) {
        if (!replicas[replica].fixed) {
            movable_.push_back(replica);
        }
    }
    double steps = kDecaySteps + kDecayStepsPerRule * count_of(state_.model().rules().rules());
    for (Index machine = 0; machine < state_.assignment().machines(); ++machine) {
        steps += state_.assignment().machine(machine).open ? kDecayStepsPerMachine : 0;
    }
    decay_interval_ = static_cast<std::int64_t>(steps);
}

void LocalSearch::set_slots(std::vector<Index> group_of_replica, const std::vector<Index>& group_of_slot,
                            const std::vector<Index>& machine_of_slot) {
    require(group_of_slot.size() == machine_of_slot.size(), "each slot needs a group and a machine");
    require(all_within(machine_of_slot, 0, state_.assignment().machines()), "there is no such machine");
    std::vector<std::vector<Index>> slots;
    for (Index slot = 0; slot < count_of(group_of_slot); ++slot) {
        require(0 <= group_of_slot[slot] && group_of_slot[slot] < state_.model().workloads(), "there is no such group");
        slots.resize(std::max(count_of(slots), group_of_slot[slot] + 1));
        slots[group_of_slot[slot]].push_back(machine_of_slot[slot]);
    }
    slots_ = std::move(slots);
    group_of_replica_ = std::move(group_of_replica);
}

void LocalSearch::check_insertion(const std::vector<Index>& replicas, Index tries) const {
    require(all_within(replicas, 0, state_.assignment().replicas()), "there is no such replica");
    require(0 < tries && tries <= kMostTries, "the number of tries is out of range");
}

void LocalSearch::insert_into_slots(const std::vector<Index>& replicas, Index tries) {
    check_insertion(replicas, tries);
    for (const Index replica : replicas) {
        const Index group = replica < count_of(group_of_replica_) ? group_of_replica_[replica] : kNone;
        if (state_.replica(replica).machine != kUnassigned || group < 0 || group >= count_of(slots_)) {
            continue;
        }
        std::vector<Index>& slots = slots_[group];
        const Index taken = Insertion(replica, tries).apply(state_, random_, slots);
        if (taken != kNone) {
            slots[taken] = slots.back();
            slots.pop_back();
        }
    }
}

void LocalSearch::insert(const std::vector<Index>& replicas, Index tries) {
    check_insertion(replicas, tries);
    for (const Index replica : replicas) {
        if (state_.replica(replica).machine == kUnassigned) {
            Insertion(replica, tries).apply(state_, random_, state_.open_machines(state_.replica(replica).workload));
        }
    }
}

void LocalSearch::run(Work work, bool until_feasible) {
    const Work began = state_.work();
    keep_if_best();
    while (can_move() && state_.work() - began < work && !(until_feasible && improvements_ > 0)) {
        step();
    }
}

void LocalSearch::keep_if_best() {
    const ObjectiveCosts& costs = state_.costs();
    if (!state_.feasible()) {
        return;
    }
    if (improvements_ > 0 && costs.priced(costs.totals()) >= costs.priced(best_totals_) - kLeastGain) {
        return;
    }
    for (const Index replica : state_.moved().members()) {
        best_machines_[replica] = state_.replica(replica).machine;
    }
    state_.moved().clear();
    best_totals_ = costs.totals();
    ++improvements_;
}

void LocalSearch::step() {
    state_.add_work(kWorkPerStep);
    if (--steps_until_decay_ < 0) {
        steps_until_decay_ = decay_interval_;
        state_.penalties().decay(tuning.penalty_decay);
    }
    const bool focused = state_.violations() > 0 && random_.uniform() < tuning.focus;
    const Pick pick = focused ? pick_from_violation() : pick_costly();
    if (pick.replica == kNone || state_.replica(pick.replica).fixed) {
        return;
    }
    const Index target = pick_target(pick.replica);
    if (target == kUnassigned || target == state_.replica(pick.replica).machine ||
        !state_.assignment().allows(pick.replica, target)) {
        return;
    }
    // A step from a violation must gain something. Any other may drift along a plateau.
    double threshold = focused ? -2 * kEpsilon : 2 * kEpsilon;
    if (tuning.temperature > 0) {
        threshold -= tuning.temperature * std::log(random_.uniform());
    }
    try_best_move(pick, target, threshold);
}

LocalSearch::Pick LocalSearch::pick_from_violation() {
    const std::vector<Index>& machines = state_.violated_machines().members();
    const Index drawn = random_.below(state_.violations());
    if (drawn < count_of(machines)) {
        return pick_from_machine(machines[drawn]);
    }
    return pick_from_rule(state_.violated_rules().members()[drawn - count_of(machines)]);
}

LocalSearch::Pick LocalSearch::pick_from_machine(Index machine) {
    Penalties& penalties = state_.penalties();
    for (Index resource = 0; resource < state_.model().resources(); ++resource) {
        if (state_.free(machine)[resource] < 0) {
            Penalties::raise(penalties.overload[machine][resource], tuning.penalty_growth);
        }
    }
    if (state_.conflicts(machine) > 0) {
        Penalties::raise(penalties.conflict[machine], tuning.penalty_growth);
    }
    return {any_of(state_.assignment().residents(machine), random_), 0};
}

LocalSearch::Pick LocalSearch::pick_from_rule(Index rule) {
    double& penalty = state_.penalties().rule[rule];
    Penalties::raise(penalty, tuning.penalty_growth);
    const Index workload = any_of(state_.model().rules().members_of(rule), random_);
    if (workload == kNone) {
        return {};
    }
    return {any_of(state_.assignment().replicas_of(workload), random_), penalty};
}

LocalSearch::Pick LocalSearch::pick_costly() {
    Index drawn = kNone;
    for (Index draw = 0; draw < kCostlyDraws; ++draw) {
        drawn = any_of(movable_, random_);
        const Replica& replica = state_.replica(drawn);
        if (state_.costs().priced_replica(replica, replica.machine) > 0) {
            break;
        }
    }
    return {drawn, 0};
}

// Return kUnassigned if the replica has nowhere to go.
Index LocalSearch::pick_target(Index index) {
    const Replica& replica = state_.replica(index);
    const Index drawn = random_.below(kTargetOdds);
    if (drawn == 0 && state_.assignment().allows(index, kLeftOut)) {
        return kLeftOut;
    }
    const bool away = replica.home != kNone && replica.home != replica.machine;
    if (drawn <= kHomewardOdds && away && state_.assignment().machine(replica.home).open) {
        return replica.home;
    }
    const std::vector<Index>& machines = state_.open_machines(replica.workload);
    return machines.empty() ? kUnassigned : any_of(machines, random_);
}

// About the most that a move can save in its machine's conflicts and in soft rules.
double LocalSearch::local_relief(const Replica& replica) const {
    double relief = state_.costs().priced_soft_rule(replica.workload);
    if (is_machine(replica.machine)) {
        const Amount mended = std::min(kMostConflictsMended, state_.conflicts(replica.machine));
        relief += state_.penalties().conflict[replica.machine] * static_cast<double>(mended);
    }
    return relief;
}

// Of the shift and the swaps between a replica and a target, try only the one with the lowest estimate.
void LocalSearch::try_best_move(const Pick& pick, Index target, double threshold) {
    const double worth_trying = threshold + pick.relief + local_relief(state_.replica(pick.replica));
    const Shift shift(pick.replica, target);
    const double estimate = shift.estimate(state_);
    const auto swap =
        is_machine(target) ? Swap::best_with(state_, random_, pick.replica, target, estimate) : std::nullopt;
    if ((swap ? swap->estimate() : estimate) >= worth_trying) {
        return;
    }
    if (swap ? swap->attempt(state_, threshold) : shift.attempt(state_, threshold)) {
        keep_if_best();
    }
}

}  // namespace fleetplan
