#include "state/objective_costs.h"

#include <cmath>
#include <limits>
#include <utility>

namespace fleetplan {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Totals are sums of floats, so a ceiling is met if it is missed by no more than their rounding.
constexpr double kAbsoluteRounding = 1e-6;
constexpr double kRelativeRounding = 1e-12;

void add_scaled(std::vector<double>& sums, const std::vector<double>& costs, double price) {
    for (Index index = 0; index < count_of(costs); ++index) {
        sums[index] += price * costs[index];
    }
}

}  // namespace

ObjectiveCosts::ObjectiveCosts(const Model& model, const Assignment& assignment, const TallyCounts& counts)
    : model_(model),
      assignment_(assignment),
      counts_(counts),
      totals_(model.objectives().size()),
      pending_(totals_.size()),
      ceilings_(totals_.size(), kInfinity),
      no_demand_(model.overuses()),
      use_(assignment.machines(), model.overuses()),
      thresholds_(assignment.machines(), model.overuses()) {
    for (Index objective = 0; objective < count_of(totals_); ++objective) {
        const Objective& terms = model.objectives()[objective];
        if (!terms.assignment.row.empty() || !terms.arrival.row.empty()) {
            with_assignment_.push_back(objective);
        }
        if (!terms.machine.empty()) {
            with_machine_.push_back(objective);
        }
        // With nothing placed, nothing is local.
        for (const Locality& locality : terms.localities) {
            totals_[objective] += locality.cost;
        }
    }
    for (Index machine = 0; machine < assignment.machines(); ++machine) {
        std::copy_n(model.overuse_threshold(assignment.machine(machine).candidate), model.overuses(),
                    thresholds_[machine]);
    }
    set_prices(std::vector<double>(totals_.size()));
}

void ObjectiveCosts::set_prices(std::vector<double> prices) {
    require(prices.size() == totals_.size(), "each objective needs a price");
    require(all_within(prices, 0.0, kInfinity), "a price is negative or not finite");
    prices_ = std::move(prices);
    priced_away_.assign(model_.workloads(), 0);
    priced_left_out_.assign(model_.workloads(), 0);
    for (Index objective = 0; objective < count_of(prices_); ++objective) {
        add_scaled(priced_away_, model_.objectives()[objective].away, prices_[objective]);
        add_scaled(priced_left_out_, model_.objectives()[objective].left_out, prices_[objective]);
    }
    priced_overuse_.clear();
    for (Index column = 0; column < model_.overuses(); ++column) {
        const Charge& charge = model_.overuse_charge(column);
        priced_overuse_.push_back(prices_[charge.objective] * charge.cost);
    }
    price_soft_rules();
}

void ObjectiveCosts::price_soft_rules() {
    priced_soft_rule_.assign(model_.workloads(), 0);
    for (Index objective = 0; objective < count_of(prices_); ++objective) {
        for (const ExcessCost& excess : model_.objectives()[objective].excesses) {
            for (const Index member : model_.rules().members_of(excess.rule)) {
                priced_soft_rule_[member] = std::max(priced_soft_rule_[member], prices_[objective] * excess.cost);
            }
        }
    }
}

void ObjectiveCosts::set_ceilings(std::vector<double> ceilings) {
    require(ceilings.size() == totals_.size(), "each objective needs a ceiling");
    ceilings_ = std::move(ceilings);
    for (double& ceiling : ceilings_) {
        ceiling += kAbsoluteRounding + kRelativeRounding * std::abs(ceiling);
    }
}

double ObjectiveCosts::priced(const std::vector<double>& values) const {
    double sum = 0;
    for (Index objective = 0; objective < count_of(prices_); ++objective) {
        sum += prices_[objective] * values[objective];
    }
    return sum;
}

bool ObjectiveCosts::within_ceilings() const {
    for (Index objective = 0; objective < count_of(totals_); ++objective) {
        if (above_ceiling(objective)) {
            return false;
        }
    }
    return true;
}

double ObjectiveCosts::priced_excess_over_ceilings() const {
    double sum = 0;
    for (Index objective = 0; objective < count_of(totals_); ++objective) {
        sum += prices_[objective] * std::max(0.0, totals_[objective] - ceilings_[objective]);
    }
    return sum;
}

bool ObjectiveCosts::pending_breaks_ceiling() const {
    for (Index objective = 0; objective < count_of(totals_); ++objective) {
        if (pending_[objective] > kEpsilon && totals_[objective] + pending_[objective] > ceilings_[objective]) {
            return true;
        }
    }
    return false;
}

void ObjectiveCosts::commit() {
    add_scaled(totals_, pending_, 1);
    discard();
}

void ObjectiveCosts::before_move(const Replica& replica, Index to) {
    const Index from = replica.machine;
    add_replica(replica, from, -1);
    add_replica(replica, to, 1);
    add_overuse(replica.workload, from, -1);
    add_overuse(replica.workload, to, 1);
    shift_use(replica.workload, from, to);
    // A change in the number of replicas changes the share of each, in every bucket.
    if (from == kLeftOut || to == kLeftOut) {
        add_whole_flows(replica.workload, -1);
        return;
    }
    for (const Flow& flow : model_.flows(replica.workload)) {
        pending_[flow.charge.objective] -= flow.charge.cost * share_gained(flow, replica.workload, from, to);
    }
}

void ObjectiveCosts::after_move(const Replica& replica, Index from) {
    const Index to = replica.machine;
    if (from == kLeftOut || to == kLeftOut) {
        add_whole_flows(replica.workload, 1);
    }
    if (model_.workload(replica.workload).daemon) {
        return;
    }
    if (is_machine(from) && assignment_.tenants(from) == 0) {
        add_machine(from, -1);
    }
    if (is_machine(to) && assignment_.tenants(to) == 1) {
        add_machine(to, 1);
    }
}

double ObjectiveCosts::local_share(const Flow& flow, Index workload) const {
    double share = 0;
    for (const Index replica : assignment_.replicas_of(workload)) {
        const Index bucket = counts_.bucket(flow.scope, assignment_.replica(replica).machine);
        if (bucket == kNone || counts_.count(flow.partner_tally, bucket) == 0) {
            continue;
        }
        const auto own = static_cast<double>(counts_.count(flow.own_tally, bucket));
        const auto partners = static_cast<double>(counts_.count(flow.partner_tally, bucket));
        // Each of the bucket's replicas adds its part of the bucket's share.
        share += std::min(own / assignment_.wanted(workload), partners / assignment_.wanted(flow.partner)) / own;
    }
    return share;
}

void ObjectiveCosts::add_whole_flows(Index workload, double sign) {
    for (const Flow& flow : model_.flows(workload)) {
        pending_[flow.charge.objective] += sign * flow.charge.cost * (1 - local_share(flow, workload));
    }
}

void ObjectiveCosts::add_replica(const Replica& replica, Index place, double sign) {
    for (Index objective = 0; objective < count_of(pending_); ++objective) {
        const std::vector<double>& away = model_.objectives()[objective].away;
        const double leaving = !away.empty() && is_away(replica, place) ? away[replica.workload] : 0;
        pending_[objective] += sign * (leaving + place_cost(objective, replica, place));
    }
}

void ObjectiveCosts::add_machine(Index machine, double sign) {
    for (const Index objective : with_machine_) {
        pending_[objective] += sign * model_.objectives()[objective].machine[assignment_.machine(machine).candidate];
    }
}

void ObjectiveCosts::add_overuse(Index workload, Index place, Amount copies) {
    for (Index column = 0; is_machine(place) && column < model_.overuses(); ++column) {
        const Amount added = copies * model_.overuse_demand(workload)[column];
        const Charge& charge = model_.overuse_charge(column);
        pending_[charge.objective] += charge.cost * (overuse(place, column, added) - overuse(place, column, 0));
    }
}

void ObjectiveCosts::shift_use(Index workload, Index from, Index to) {
    const Amount* demand = model_.overuse_demand(workload);
    for (Index column = 0; column < model_.overuses(); ++column) {
        if (is_machine(from)) {
            use_[from][column] -= demand[column];
        }
        if (is_machine(to)) {
            use_[to][column] += demand[column];
        }
    }
}

}  // namespace fleetplan
