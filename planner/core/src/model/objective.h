// The kinds of cost that the search can follow. It knows no goal: each objective is a sum of these.
#pragma once

#include <vector>

#include "common/types.h"

namespace fleetplan {

// The cost of one replica, by workload and candidate. Workloads share rows.
struct AssignmentCost {
    // By workload, or kNone for one that costs nothing anywhere. If it is empty, none does.
    std::vector<Index> row;
    Matrix<double> cost;

    double of(Index workload, Index candidate) const {
        return row.empty() || row[workload] == kNone ? 0 : cost[row[workload]][candidate];
    }
};

// Each unit of a soft rule's excess costs this much.
struct ExcessCost {
    Index rule;
    double cost;
};

// On each machine, each unit of summed demand above the threshold costs this much.
struct Overuse {
    std::vector<Amount> demand;     // By workload.
    std::vector<double> threshold;  // By candidate. It may be infinite.
    double cost;
};

// Two workloads, each with a tally of its own over one scope, cost `cost` times (1 - their local share). That share is
// the sum, over the buckets, of the smaller of their shares of their own replicas there.
struct Locality {
    Index first_tally;
    Index second_tally;
    double cost;
};

// An empty member costs nothing.
struct Objective {
    // By workload: a replica that has a home and is elsewhere, or is left out.
    std::vector<double> away;
    // By workload: a replica that is left out.
    std::vector<double> left_out;
    // By candidate: a machine that hosts anything but daemons.
    std::vector<double> machine;
    AssignmentCost assignment;
    // Like `assignment`, but a replica at home pays nothing.
    AssignmentCost arrival;
    std::vector<ExcessCost> excesses;
    std::vector<Overuse> overuses;
    std::vector<Locality> localities;
};

}  // namespace fleetplan
