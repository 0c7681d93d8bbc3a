// What no choice of machines changes. Any number of searches, on any threads, may share one model.
#pragma once

#include <cstdint>
#include <vector>

#include "common/types.h"
#include "model/objective.h"
#include "model/rule_set.h"

namespace fleetplan {

// What a candidate is to a workload.
enum class Access : std::uint8_t { kBarred, kStayOnly, kOpen };

struct Resource {
    // The demand of an ordinary replica, which makes overloads of different resources comparable.
    double typical_demand = 1;
    // Whether a replica holds it at home even after leaving. A machine's room is then net of all that runs there.
    bool transient = false;
};

struct Workload {
    // Its row of the access table.
    Index profile = 0;
    Amount minimum = 0;
    Amount gpu_need = 0;
    bool daemon = false;
};

// A machine or an offer.
struct Candidate {
    Index gpus = 0;
    // The thousandths that are taken beforehand, from the last device down.
    Amount gpu_held = 0;
};

struct ModelData {
    std::vector<Resource> resources;
    std::vector<Workload> workloads;
    std::vector<Candidate> candidates;
    Matrix<Amount> demand;  // By workload and resource.
    Matrix<Access> access;  // By profile and candidate.
    RuleSet rules{0, 0};
    std::vector<Objective> objectives;
};

// A cost, and the objective that it counts towards.
struct Charge {
    Index objective;
    double cost;
};

// A locality, as one of its two workloads sees it.
struct Flow {
    Index locality;
    Index scope;
    Index own_tally;
    Index partner;
    Index partner_tally;
    Charge charge;
};

// The checked data, with the objectives' terms indexed by what a move touches.
class Model {
public:
    explicit Model(ModelData data);

    Index resources() const { return count_of(data_.resources); }
    Index workloads() const { return count_of(data_.workloads); }
    Index candidates() const { return count_of(data_.candidates); }
    Index profiles() const { return data_.access.rows(); }
    const Workload& workload(Index index) const { return data_.workloads[index]; }
    const Candidate& candidate(Index index) const { return data_.candidates[index]; }
    const RuleSet& rules() const { return data_.rules; }
    const std::vector<Objective>& objectives() const { return data_.objectives; }
    Access access(Index profile, Index candidate) const { return data_.access[profile][candidate]; }

    // By resource: what one replica takes of a machine's room, and one over the typical demand.
    const Amount* demand(Index workload, bool at_home = false) const {
        return at_home ? home_demand_[workload] : data_.demand[workload];
    }
    const double* scale() const { return scale_.data(); }

    // All objectives' overuses, side by side.
    Index overuses() const { return count_of(overuse_charges_); }
    const Amount* overuse_demand(Index workload) const { return overuse_demand_[workload]; }
    const double* overuse_threshold(Index candidate) const { return overuse_threshold_[candidate]; }
    const Charge& overuse_charge(Index overuse) const { return overuse_charges_[overuse]; }

    const std::vector<Charge>& excess_charges(Index rule) const { return excess_charges_[rule]; }
    Index localities() const { return localities_; }
    const std::vector<Flow>& flows(Index workload) const { return flows_[workload]; }

private:
    void index_resources();
    void index_overuses();
    void index_excesses(Index objective);
    void index_localities(Index objective);

    ModelData data_;
    Matrix<Amount> home_demand_;
    std::vector<double> scale_;
    Matrix<Amount> overuse_demand_;
    Matrix<double> overuse_threshold_;
    std::vector<Charge> overuse_charges_;
    std::vector<std::vector<Charge>> excess_charges_;
    Index localities_ = 0;
    std::vector<std::vector<Flow>> flows_;
};

}  // namespace fleetplan
