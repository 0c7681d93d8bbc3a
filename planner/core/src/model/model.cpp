#include "model/model.h"

#include <utility>

#include "gpu/device_packing.h"

namespace fleetplan {
namespace {

constexpr double kDearest = 1e200;

void check_cost(double cost) { require(0 <= cost && cost < kDearest, "a cost is negative or not finite"); }

void check_costs(const std::vector<double>& costs, Index size) {
    require(costs.empty() || count_of(costs) == size, "a list of costs has the wrong length");
    for (const double cost : costs) {
        check_cost(cost);
    }
}

void check_assignment(const AssignmentCost& table, Index workloads, Index candidates) {
    if (table.row.empty()) {
        return;
    }
    require(count_of(table.row) == workloads && table.cost.columns() == candidates, "a cost table has the wrong size");
    require(all_within(table.row, kNone, table.cost.rows()), "a cost table has no such row");
    check_costs(table.cost.cells(), count_of(table.cost.cells()));
}

void check_objective(const Objective& objective, Index workloads, Index candidates) {
    check_costs(objective.away, workloads);
    check_costs(objective.left_out, workloads);
    check_costs(objective.machine, candidates);
    check_assignment(objective.assignment, workloads, candidates);
    check_assignment(objective.arrival, workloads, candidates);
    for (const Overuse& overuse : objective.overuses) {
        require(count_of(overuse.demand) == workloads && count_of(overuse.threshold) == candidates,
                "an overuse needs a demand for each workload and a threshold for each candidate");
        require(all_within(overuse.demand, Amount{0}, kUnlimited), "a demand is out of range");
        for (const double threshold : overuse.threshold) {
            require(threshold >= 0, "a threshold is negative");
        }
        check_cost(overuse.cost);
    }
}

void check(const ModelData& data) {
    const Index workloads = count_of(data.workloads);
    const Index candidates = count_of(data.candidates);
    require(data.demand.rows() == workloads && data.demand.columns() == count_of(data.resources),
            "demand must be by workload and resource");
    require(all_within(data.demand.cells(), Amount{0}, 2 * kUnlimited), "a demand is out of range");
    require(data.access.columns() == candidates, "access must be by profile and candidate");
    require(data.rules.workloads() == workloads && data.rules.candidates() == candidates,
            "the rules are of other workloads or candidates");
    for (const Resource& resource : data.resources) {
        require(resource.typical_demand > 0, "a typical demand must be above 0");
    }
    for (const Workload& workload : data.workloads) {
        require(0 <= workload.profile && workload.profile < data.access.rows(), "there is no such profile");
        require(0 <= workload.gpu_need && workload.gpu_need < kUnlimited, "a GPU need is out of range");
    }
    for (const Candidate& candidate : data.candidates) {
        require(0 <= candidate.gpus && candidate.gpus <= kMostDevices, "a machine has at most 63 GPU devices");
        require(0 <= candidate.gpu_held && candidate.gpu_held < kUnlimited, "a held share of GPUs is out of range");
    }
    for (const Objective& objective : data.objectives) {
        check_objective(objective, workloads, candidates);
    }
}

const Tally& tally_of_one(const RuleSet& rules, Index tally) {
    require(0 <= tally && tally < count_of(rules.tallies()), "there is no such tally");
    const Tally& found = rules.tallies()[tally];
    require(found.members.size() == 1 && !found.weighted, "a locality reads plain counts of one workload");
    return found;
}

}  // namespace

Model::Model(ModelData data)
    : data_(std::move(data)), excess_charges_(data_.rules.rules().size()), flows_(data_.workloads.size()) {
    check(data_);
    index_resources();
    index_overuses();
    for (Index objective = 0; objective < count_of(data_.objectives); ++objective) {
        index_excesses(objective);
        index_localities(objective);
    }
}

void Model::index_resources() {
    home_demand_ = data_.demand;
    for (Index resource = 0; resource < resources(); ++resource) {
        scale_.push_back(1 / data_.resources[resource].typical_demand);
        for (Index workload = 0; data_.resources[resource].transient && workload < workloads(); ++workload) {
            home_demand_[workload][resource] = 0;
        }
    }
}

void Model::index_overuses() {
    std::vector<const Overuse*> all;
    for (Index objective = 0; objective < count_of(data_.objectives); ++objective) {
        for (const Overuse& overuse : data_.objectives[objective].overuses) {
            all.push_back(&overuse);
            overuse_charges_.push_back({objective, overuse.cost});
        }
    }
    overuse_demand_ = Matrix<Amount>(workloads(), overuses());
    overuse_threshold_ = Matrix<double>(candidates(), overuses());
    for (Index column = 0; column < overuses(); ++column) {
        for (Index workload = 0; workload < workloads(); ++workload) {
            overuse_demand_[workload][column] = all[column]->demand[workload];
        }
        for (Index candidate = 0; candidate < candidates(); ++candidate) {
            overuse_threshold_[candidate][column] = all[column]->threshold[candidate];
        }
    }
}

void Model::index_excesses(Index objective) {
    for (const ExcessCost& excess : data_.objectives[objective].excesses) {
        require(0 <= excess.rule && excess.rule < count_of(excess_charges_), "there is no such rule");
        require(rules().rules()[excess.rule].soft, "only a soft rule has a cost");
        check_cost(excess.cost);
        excess_charges_[excess.rule].push_back({objective, excess.cost});
    }
}

void Model::index_localities(Index objective) {
    for (const Locality& locality : data_.objectives[objective].localities) {
        const Tally& first = tally_of_one(rules(), locality.first_tally);
        const Tally& second = tally_of_one(rules(), locality.second_tally);
        require(first.scope == second.scope, "a locality's tallies must share their scope");
        check_cost(locality.cost);
        const Charge charge{objective, locality.cost};
        flows_[first.members[0]].push_back(
            {localities_, first.scope, locality.first_tally, second.members[0], locality.second_tally, charge});
        if (first.members != second.members) {
            flows_[second.members[0]].push_back(
                {localities_, first.scope, locality.second_tally, first.members[0], locality.first_tally, charge});
        }
        ++localities_;
    }
}

}  // namespace fleetplan
