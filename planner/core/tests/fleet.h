// A small fleet for tests: one resource, and a candidate for each machine.
#pragma once

#include <memory>
#include <vector>

#include "search/local_search.h"
#include "state/search_state.h"

namespace fleetplan::testing {

struct Fleet {
    Fleet(const std::vector<Amount>& rooms, const std::vector<Amount>& demands)
        : room(count_of(rooms), 1, rooms), machines(rooms.size()) {
        data.resources.resize(1);
        data.workloads.resize(demands.size());
        data.candidates.resize(rooms.size());
        data.demand = Matrix<Amount>(count_of(demands), 1, demands);
        data.access = Matrix<Access>(1, count_of(rooms), Access::kOpen);
        data.rules = RuleSet(count_of(demands), count_of(rooms));
        data.objectives.resize(1);
        for (Index machine = 0; machine < count_of(machines); ++machine) {
            machines[machine].candidate = machine;
        }
    }

    Objective& objective() { return data.objectives[0]; }

    // Add a mandatory replica, and return its number.
    Index add(Index workload, Index machine, Index home = kNone) {
        replicas.push_back({workload, machine, home});
        ++data.workloads[workload].minimum;
        return count_of(replicas) - 1;
    }

    Index each_machine() { return data.rules.add_scope(std::vector<Index>(machines.size(), 0), true); }
    Index tally(Index scope, Index workload) { return data.rules.add_tally(scope, {workload}, {1}); }

    // Every objective has a price of 1.
    std::unique_ptr<SearchState> state() const {
        auto made = std::make_unique<SearchState>(std::make_shared<Model>(data), machines, room, replicas);
        made->costs().set_prices(std::vector<double>(data.objectives.size(), 1));
        return made;
    }

    std::unique_ptr<LocalSearch> search(double price = 1) const {
        auto made = std::make_unique<LocalSearch>(std::make_shared<Model>(data), machines, room, replicas, 1);
        made->set_prices(std::vector<double>(data.objectives.size(), price));
        return made;
    }

    ModelData data;
    Matrix<Amount> room;
    std::vector<Machine> machines;
    std::vector<Replica> replicas;
};

}  // namespace fleetplan::testing
