#include "search/local_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "moves/insertion.h"
#include "moves/pair_swap.h"
#include "moves/shift.h"
#include "moves/swap.h"

namespace fleetplan {
namespace {

constexpr Work kWorkPerStep = 6;
// Penalties decay after so many steps, and so many more for each open machine and each rule.
constexpr double kDecaySteps = 2000;
constexpr double kDecayStepsPerMachine = 20;
constexpr double kDecayStepsPerRule = 2.5;
// A lower weighted cost must differ by this much to be an improvement.
constexpr double kLeastGain = 1e-7;
// A swap changes two replicas of a machine, and so may mend two of its conflicts.
constexpr Amount kMostConflictsMended = 2;
constexpr Index kMostTries = 1 << 20;

}  // namespace

LocalSearch::LocalSearch(std::shared_ptr<const Model> model, std::vector<Machine> machines, Matrix<Amount> room,
                         const std::vector<Replica>& replicas, std::uint64_t seed)
    : state_(std::move(model), std::move(machines), std::move(room), replicas),
      random_(seed),
      selection_(state_, random_, tuning),
      best_machines_(replicas.size(), kUnassigned),
      best_totals_(state_.costs().totals()),
      weights_(best_totals_.size(), 1) {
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

void LocalSearch::set_weights(std::vector<double> weights) {
    require(weights.size() == weights_.size(), "each objective needs a weight");
    weights_ = std::move(weights);
}

double LocalSearch::weighed(const std::vector<double>& totals) const {
    return std::inner_product(totals.begin(), totals.end(), weights_.begin(), 0.0);
}

void LocalSearch::keep_if_best() {
    const ObjectiveCosts& costs = state_.costs();
    if (!state_.feasible()) {
        return;
    }
    if (improvements_ > 0 && weighed(costs.totals()) >= weighed(best_totals_) - kLeastGain) {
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
    const Pick pick = focused ? selection_.from_violation() : selection_.costly();
    if (pick.replica == kNone || state_.replica(pick.replica).fixed) {
        return;
    }
    const Index target = selection_.target_for(pick.replica, pick.short_resource);
    if (target == kUnassigned || target == state_.replica(pick.replica).machine ||
        !state_.assignment().allows(pick.replica, target)) {
        return;
    }
    // A step from a violation must gain something. Any other may drift along a plateau.
    double threshold = focused ? -2 * kEpsilon : 2 * kEpsilon;
    if (tuning.temperature > 0) {
        threshold -= tuning.temperature * std::log(random_.uniform());
    }
    if (state_.violations() > 0 && random_.uniform() < tuning.pair_share) {
        try_pair_swap(pick.replica, target, threshold);
    } else {
        try_best_move(pick, target, threshold);
    }
}

void LocalSearch::try_pair_swap(Index replica, Index target, double threshold) {
    const Index source = state_.replica(replica).machine;
    if (!is_machine(source) || !is_machine(target)) {
        return;
    }
    const Index companion = selection_.resident_of(random_.below(2) == 0 ? source : target);
    if (companion != kNone && PairSwap(replica, companion, target).attempt(state_, random_, threshold)) {
        keep_if_best();
    }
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
    if ((swap ? swap->estimate(state_) : estimate) >= worth_trying) {
        return;
    }
    if (swap ? swap->attempt(state_, threshold) : shift.attempt(state_, threshold)) {
        keep_if_best();
    }
}

}  // namespace fleetplan
