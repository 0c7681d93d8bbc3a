// An assignment that may break rules, with its penalised cost kept up to date.
#pragma once

#include <memory>
#include <vector>

#include "common/index_set.h"
#include "common/types.h"
#include "model/model.h"
#include "state/assignment.h"
#include "state/device_check.h"
#include "state/objective_costs.h"
#include "state/penalties.h"
#include "state/resident_table.h"
#include "state/tally_counts.h"

namespace fleetplan {

// Any overload costs at least this share of a typical replica's, so that a tiny one is not ignored.
constexpr double kLeastOverload = 0.1;

// What one load of one machine costs, as more is put on it: nothing up to `room`, and then a step and a slope.
struct LoadCurve {
    float room = 0;
    float step = 0;
    float slope = 0;

    float cost_of(float added) const {
        const float above = added - room;
        const float cost = step + slope * above;
        return above > 0 ? cost : 0;
    }
};

// The penalised cost is the priced objectives plus each violation times its penalty.
//
// A move is a *trial*: any number of calls to `relocate`, and then `commit` or `rollback`. The sets of violations
// and the objectives' totals change only on `commit`.
class SearchState {
public:
    // `room` is by machine and resource. A replica that may not be on its machine starts unassigned.
    SearchState(std::shared_ptr<const Model> model, std::vector<Machine> machines, Matrix<Amount> room,
                const std::vector<Replica>& replicas);
    // Its parts refer to each other.
    SearchState(const SearchState&) = delete;
    SearchState& operator=(const SearchState&) = delete;

    const Model& model() const { return *model_; }
    const Assignment& assignment() const { return assignment_; }
    const Replica& replica(Index index) const { return assignment_.replica(index); }
    const ObjectiveCosts& costs() const { return costs_; }
    ObjectiveCosts& costs() { return costs_; }
    const TallyCounts& counts() const { return counts_; }
    const Penalties& penalties() const { return penalties_; }
    Penalties& penalties() { return penalties_; }

    // By resource. It is negative where the machine is overloaded.
    const Amount* free(Index machine) const { return free_[machine]; }
    // The excess of a machine's local rules, and 1 more if its GPU devices do not suffice.
    Amount conflicts(Index machine) const { return local_excess_[machine] + (devices_short_[machine] ? 1 : 0); }
    // Of a rule that is not local.
    Amount excess(Index rule) const { return excess_[rule]; }
    const IndexSet& violated_machines() const { return violated_machines_; }
    const IndexSet& violated_rules() const { return violated_rules_; }
    const IndexSet& broken_soft_rules() const { return broken_soft_rules_; }
    Index violations() const { return violated_machines_.size() + violated_rules_.size(); }
    bool feasible() const { return violations() == 0 && assignment_.unassigned() == 0 && costs_.within_ceilings(); }

    // The open machines on which a replica of this workload may start.
    const std::vector<Index>& open_machines(Index workload);
    // The replicas that committed trials have moved. Whoever reads it clears it.
    IndexSet& moved() { return moved_; }

    Work work() const { return work_; }
    void add_work(Work work) { work_ += work; }

    // The penalised overload and priced overuse of a place, were it to gain and lose these replicas, or none.
    double load_cost(Index place, const Replica* gained = nullptr, const Replica* lost = nullptr) const {
        if (!is_machine(place)) {
            return 0;
        }
        const double overload = overload_cost(place, demand_on(gained, place), demand_on(lost, place));
        if (model_->overuses() == 0) {
            return overload;
        }
        return overload +
               costs_.priced_overuse(place, gained ? gained->workload : kNone, lost ? lost->workload : kNone);
    }

    // The resources, and then the overuses.
    Index loads() const { return model_->resources() + model_->overuses(); }
    // One load's part of `load_cost`, once the place has gained so many copies of a replica.
    LoadCurve load_curve(Index place, Index load, const Replica& replica, Amount copies) const {
        if (!is_machine(place)) {
            return {};
        }
        const Amount gained = copies * load_of(replica, place, load);
        if (load >= model_->resources()) {
            const Index overuse = load - model_->resources();
            return {static_cast<float>(costs_.room_below(place, overuse) - static_cast<double>(gained)), 0,
                    static_cast<float>(costs_.priced_unit_of_overuse(overuse))};
        }
        const double penalty = penalties_.overload[place][load];
        return {static_cast<float>(free_[place][load] - gained), static_cast<float>(penalty * kLeastOverload),
                static_cast<float>(penalty * model_->scale()[load])};
    }
    // As of the last commit.
    const ResidentTable& movable_residents(Index machine) const { return tables_[machine]; }
    // The penalty if a machine's own limits leave no place for a replica of one workload, once one of another leaves.
    double limit_cost(Index place, Index arriving, Index leaving) const;

    // The priced change in what a replica costs by its place and its flows, were it to move.
    double replica_change(const Replica& replica, Index to) const {
        const double change = costs_.priced_replica(replica, to) - costs_.priced_replica(replica, replica.machine);
        if (model_->localities() == 0 || to == kLeftOut || replica.machine == kLeftOut) {
            return change;
        }
        return change + costs_.priced_flows(replica.workload, replica.machine, to);
    }

    // Add one step to the trial. `to` differs from the replica's place.
    void relocate(Index replica, Index to);
    // The least that the trial's change in penalised cost can be, before GPU devices are checked.
    double least_change() const { return penalty_change_ + costs_.priced_pending() - most_device_relief(); }
    // The trial's change in penalised cost. Nothing may be relocated between this and the trial's end.
    double evaluate();
    // Commit the trial if it costs less than `threshold` and breaks no ceiling, or else roll it back.
    bool accept_below(double threshold);
    void commit();
    void rollback();
    // Between trials, for two replicas of one workload, neither of which is on either home. It changes no cost.
    void exchange_homes(Index first, Index second);

private:
    struct Step {
        Index replica;
        Index from;
    };
    struct ExcessChange {
        Index rule;
        Index place;
        Amount change;
    };
    // Where a replica is among the resident tables.
    struct Listing {
        Index machine = kNone;
        Index position = kNone;
    };
    // A rule's excess in the buckets that a replica leaves and enters.
    struct BucketExcess {
        Index left;
        Index entered;
        Amount in_left;
        Amount in_entered;
    };

    const Amount* demand_on(const Replica* replica, Index machine) const {
        return replica ? model_->demand(replica->workload, replica->home == machine) : no_demand_.data();
    }

    Amount load_of(const Replica& replica, Index machine, Index load) const {
        const Index overuse = load - model_->resources();
        return overuse < 0 ? demand_on(&replica, machine)[load] : model_->overuse_demand(replica.workload)[overuse];
    }

    double overload_cost(Index machine, const Amount* more, const Amount* less) const {
        const Amount* room = free_[machine];
        const double* penalty = penalties_.overload[machine];
        const double* scale = model_->scale();
        double cost = 0;
        for (Index resource = 0; resource < free_.columns(); ++resource) {
            const Amount overload = more[resource] - less[resource] - room[resource];
            if (overload > 0) {
                cost += penalty[resource] * (kLeastOverload + static_cast<double>(overload) * scale[resource]);
            }
        }
        return cost;
    }

    void place_initially(const std::vector<Replica>& replicas);
    // Change the assignment, the room and the counts. Return whether a machine went on or off.
    bool carry(Index replica, Index to);
    void list_machine_skews();
    void update_machine_skews();
    void take_room(const Replica& replica, Index place, Amount copies);
    double overload_change(const Replica& replica, Index to) const;
    void read_buckets(Index workload, Index from, Index to);
    void update_rules(Index workload, Index from, Index to);
    void record_excess(Index rule, Index place, Amount change);
    void check_devices();
    double most_device_relief() const;
    void relist(Index replica);
    void review_machine(Index place);
    void end_trial();

    std::shared_ptr<const Model> model_;
    Assignment assignment_;
    TallyCounts counts_;
    ObjectiveCosts costs_;
    Penalties penalties_;
    DeviceCheck device_check_;
    Matrix<Amount> free_;
    std::vector<Amount> no_demand_;
    std::vector<Amount> local_excess_;
    std::vector<bool> devices_short_;
    std::vector<Amount> excess_;
    IndexSet violated_machines_;
    IndexSet violated_rules_;
    IndexSet broken_soft_rules_;
    IndexSet moved_;
    // By machine, and by replica.
    std::vector<ResidentTable> tables_;
    std::vector<Listing> listings_;
    // By scope: the spreads with a skew over machines, each after its number of replicas. The largest come first.
    std::vector<std::vector<std::pair<Index, Index>>> machine_skews_;
    // By profile, each listed when it is first asked for.
    std::vector<std::vector<Index>> open_machines_;
    std::vector<bool> listed_;
    Work work_ = 0;

    // The trial.
    std::vector<Step> steps_;
    std::vector<ExcessChange> excess_changes_;
    std::vector<BucketExcess> before_;
    // The machines whose devices are yet to be checked, and those for which the answer has changed.
    IndexSet unchecked_;
    std::vector<Index> flipped_;
    double penalty_change_ = 0;
};

}  // namespace fleetplan
