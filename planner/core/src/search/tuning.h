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
    Index away_draws = 3;
    // Another step takes the largest of 2^k replicas, for a random k below this. At 0 it looks for a costly one.
    Index size_bias = 0;
    // The share of targets that lie in the domain of a partner, for a replica that has any.
    double partner_share = 0.5;
    // Along a flow, the share of those for which another replica of its own workload stands in for the partner.
    double sibling_share = 0.2;
    // The share of the other targets that lie in its own domain, if rules tie it to that.
    double domain_share = 0.6;
};

}  // namespace fleetplan
