#pragma once

#include <algorithm>
#include <vector>

#include "common/types.h"

namespace fleetplan {

// What one unit of each violation costs. All start at 1.
struct Penalties {
    Penalties(Index machines, Index resources, Index rules)
        : overload(machines, resources, 1.0), conflict(machines, 1.0), rule(rules, 1.0) {}

    // Let every penalty sink this share of the way back to 1.
    void decay(double share) {
        const auto sink = [share](double& penalty) { penalty = 1 + (penalty - 1) * (1 - share); };
        for (Index machine = 0; machine < overload.rows(); ++machine) {
            std::for_each(overload[machine], overload[machine] + overload.columns(), sink);
        }
        std::for_each(conflict.begin(), conflict.end(), sink);
        std::for_each(rule.begin(), rule.end(), sink);
    }

    static void raise(double& penalty, double growth) { penalty = std::min(kHighest, penalty * (1 + growth)); }

    static constexpr double kHighest = 1e9;

    // By machine and resource.
    Matrix<double> overload;
    // By machine: for its local rules and its GPU devices.
    std::vector<double> conflict;
    // By rule, for those that span machines.
    std::vector<double> rule;
};

}  // namespace fleetplan
