#pragma once

#include "common/types.h"

namespace fleetplan {

struct Tuning {
    // The mean rise in penalised cost that is accepted.
    double temperature = 0;
    // The share of steps that start from a violation, while there is one.
    double focus = 0.9;
    // Each such step makes its violation dearer by this share: slowly, so that many ways round it are tried first.
    double penalty_growth = 0.002;
    // Now and then, every penalty sinks this share of the way back to 1.
    double penalty_decay = 0.1;
    // While there is a violation, the share of steps that swap two replicas for one.
    double pair_share = 0.3;
    // On a violated machine, so many residents are drawn in search of one that is not at home.
    Index away_draws = 6;
    // Half of the steps from an overload go to the roomiest of so many machines.
    Index room_draws = 8;
    // Where stakes are given, a step takes the highest of 2^k replicas, for a random k up to this.
    Index tournament_doublings = 4;
    // The share of targets that lie in the domain of a partner, for a replica that has any.
    double partner_share = 0.9;
    // Along a flow, the share of those for which another replica of its own workload stands in for the partner.
    double sibling_share = 0.2;
    // The share of the other targets that lie in its own domain, if rules tie it to that.
    double domain_share = 0.8;
};

}  // namespace fleetplan
