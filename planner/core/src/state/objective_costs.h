// The value of each objective, kept up to date as replicas move.
#pragma once

#include <algorithm>
#include <vector>

#include "common/types.h"
#include "model/model.h"
#include "state/assignment.h"
#include "state/tally_counts.h"

namespace fleetplan {

// Changes gather as pending, and are then committed or discarded. A *priced* cost is summed over the objectives, each
// times its price, and so can be added to penalties.
class ObjectiveCosts {
public:
    ObjectiveCosts(const Model& model, const Assignment& assignment, const TallyCounts& counts);

    const std::vector<double>& totals() const { return totals_; }
    void set_prices(std::vector<double> prices);
    void set_ceilings(std::vector<double> ceilings);
    double priced(const std::vector<double>& values) const;

    bool above_ceiling(Index objective) const { return totals_[objective] > ceilings_[objective]; }
    bool within_ceilings() const;
    double priced_excess_over_ceilings() const;

    // What a replica costs in one objective by being in this place, its leaving home aside.
    double place_cost(Index objective, const Replica& replica, Index place) const {
        const Objective& terms = model_.objectives()[objective];
        if (!is_machine(place)) {
            return place == kLeftOut && !terms.left_out.empty() ? terms.left_out[replica.workload] : 0;
        }
        const Index candidate = assignment_.machine(place).candidate;
        const double arrival = replica.home == place ? 0 : terms.arrival.of(replica.workload, candidate);
        return terms.assignment.of(replica.workload, candidate) + arrival;
    }

    // The priced cost of a replica in a place, as far as that depends on no other replica.
    double priced_replica(const Replica& replica, Index place) const {
        double cost = is_away(replica, place) ? priced_away_[replica.workload] : 0;
        if (place == kLeftOut) {
            return cost + priced_left_out_[replica.workload];
        }
        for (const Index objective : with_assignment_) {
            cost += prices_[objective] * place_cost(objective, replica, place);
        }
        return cost;
    }

    // The priced overuse of a machine, were it to gain and lose a replica of these workloads. Either may be kNone.
    double priced_overuse(Index machine, Index gained, Index lost) const {
        const Amount* more = gained == kNone ? no_demand_.data() : model_.overuse_demand(gained);
        const Amount* less = lost == kNone ? no_demand_.data() : model_.overuse_demand(lost);
        double cost = 0;
        for (Index column = 0; column < model_.overuses(); ++column) {
            cost += priced_overuse_[column] * overuse(machine, column, more[column] - less[column]);
        }
        return cost;
    }

    // What a machine can take before an overuse begins. It is negative once that has.
    double room_below(Index machine, Index column) const {
        return thresholds_[machine][column] - static_cast<double>(use_[machine][column]);
    }
    double priced_unit_of_overuse(Index overuse) const { return priced_overuse_[overuse]; }

    // The priced change in localities, were a replica to go from one machine to another.
    double priced_flows(Index workload, Index from, Index to) const {
        double change = 0;
        for (const Flow& flow : model_.flows(workload)) {
            change -= prices_[flow.charge.objective] * flow.charge.cost * share_gained(flow, workload, from, to);
        }
        return change;
    }

    // The priced cost of having a machine in use.
    double priced_machine(Index machine) const {
        double cost = 0;
        for (const Index objective : with_machine_) {
            cost += prices_[objective] * model_.objectives()[objective].machine[assignment_.machine(machine).candidate];
        }
        return cost;
    }

    // About the most that moving one replica can save in soft rules.
    double priced_soft_rule(Index workload) const { return priced_soft_rule_[workload]; }

    // Call the first before the assignment and the counts change, and the second after.
    void before_move(const Replica& replica, Index to);
    void after_move(const Replica& replica, Index from);
    void undo_move(Index workload, Index from, Index to) { shift_use(workload, to, from); }
    void add_excess(Index rule, Amount change) {
        for (const Charge& charge : model_.excess_charges(rule)) {
            pending_[charge.objective] += charge.cost * static_cast<double>(change);
        }
    }

    double priced_pending() const { return priced(pending_); }
    // Whether the pending changes take an objective above its ceiling, or further above it.
    bool pending_breaks_ceiling() const;
    void commit();
    void discard() { std::fill(pending_.begin(), pending_.end(), 0.0); }

private:
    static bool is_away(const Replica& replica, Index place) {
        return replica.home != kNone && place != replica.home && place != kUnassigned;
    }

    double overuse(Index machine, Index column, Amount added) const {
        return std::max(0.0, static_cast<double>(use_[machine][column] + added) - thresholds_[machine][column]);
    }

    double share_gained(const Flow& flow, Index workload, Index from, Index to) const {
        const Index left = counts_.bucket(flow.scope, from);
        const Index entered = counts_.bucket(flow.scope, to);
        return left == entered ? 0 : share_change(flow, workload, left, -1) + share_change(flow, workload, entered, 1);
    }

    double share_change(const Flow& flow, Index workload, Index bucket, Amount change) const {
        if (flow.partner == workload) {
            return bucket == kNone ? 0 : static_cast<double>(change) / assignment_.wanted(workload);
        }
        const Amount partners = bucket == kNone ? 0 : counts_.count(flow.partner_tally, bucket);
        if (partners == 0) {
            return 0;
        }
        const double theirs = static_cast<double>(partners) / assignment_.wanted(flow.partner);
        const double each = 1.0 / assignment_.wanted(workload);
        const Amount own = counts_.count(flow.own_tally, bucket);
        return std::min(theirs, each * static_cast<double>(own + change)) -
               std::min(theirs, each * static_cast<double>(own));
    }

    double local_share(const Flow& flow, Index workload) const;
    void add_whole_flows(Index workload, double sign);
    void add_replica(const Replica& replica, Index place, double sign);
    void add_machine(Index machine, double sign);
    void add_overuse(Index workload, Index place, Amount copies);
    void shift_use(Index workload, Index from, Index to);
    void price_soft_rules();

    const Model& model_;
    const Assignment& assignment_;
    const TallyCounts& counts_;
    // By objective.
    std::vector<double> totals_;
    std::vector<double> pending_;
    std::vector<double> prices_;
    std::vector<double> ceilings_;
    // The objectives that have such terms.
    std::vector<Index> with_assignment_;
    std::vector<Index> with_machine_;
    // By workload.
    std::vector<double> priced_away_;
    std::vector<double> priced_left_out_;
    std::vector<double> priced_soft_rule_;
    // By overuse.
    std::vector<double> priced_overuse_;
    std::vector<Amount> no_demand_;
    // By machine and overuse.
    Matrix<Amount> use_;
    Matrix<double> thresholds_;
};

}  // namespace fleetplan
