#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "common/random.h"
#include "common/types.h"
#include "search/selection.h"
#include "state/search_state.h"

namespace fleetplan {

// Simulated annealing with adaptive penalties over a fixed set of machines, by shifts, swaps and pair swaps.
//
// Rules may be broken on the way. A violation that persists grows dearer until some move mends it or passes it on, so
// overload drifts to where there is room. The feasible state with the least weighted cost is kept as the best.
class LocalSearch {
public:
    LocalSearch(std::shared_ptr<const Model> model, std::vector<Machine> machines, Matrix<Amount> room,
                const std::vector<Replica>& replicas, std::uint64_t seed);

    Tuning tuning;

    const SearchState& state() const { return state_; }
    void set_prices(std::vector<double> prices) { state_.costs().set_prices(std::move(prices)); }
    // Prices steer the search, and may change as it runs. These say which of two feasible states is the better.
    void set_weights(std::vector<double> weights);
    void favour(std::vector<double> stakes) { selection_.favour(std::move(stakes)); }
    void set_ceilings(std::vector<double> ceilings) { state_.costs().set_ceilings(std::move(ceilings)); }

    // Set slots aside, each a machine for one replica of its group.
    void set_slots(std::vector<Index> group_of_replica, const std::vector<Index>& group_of_slot,
                   const std::vector<Index>& machine_of_slot);
    // Insert those of these replicas that are unassigned, in order: into their groups' slots, or on any open machine.
    void insert_into_slots(const std::vector<Index>& replicas, Index tries);
    void insert(const std::vector<Index>& replicas, Index tries);

    // Search for this much work. It does nothing while a replica is unassigned, or if none can move.
    void run(Work work, bool until_feasible);
    bool can_move() const { return selection_.has_movable() && state_.assignment().unassigned() == 0; }

    // How often a feasible state has been the best so far.
    std::int64_t improvements() const { return improvements_; }
    const std::vector<Index>& best_machines() const { return best_machines_; }
    const std::vector<double>& best_totals() const { return best_totals_; }

private:
    void check_insertion(const std::vector<Index>& replicas, Index tries) const;
    double weighed(const std::vector<double>& totals) const;
    void keep_if_best();
    void step();
    double local_relief(const Replica& replica) const;
    void try_pair_swap(Index replica, Index target, double threshold);
    void try_best_move(const Pick& pick, Index target, double threshold);

    SearchState state_;
    Random random_;
    Selection selection_;
    std::vector<Index> group_of_replica_;
    std::vector<std::vector<Index>> slots_;
    std::int64_t decay_interval_ = 0;
    std::int64_t steps_until_decay_ = 0;
    std::int64_t improvements_ = 0;
    std::vector<Index> best_machines_;
    std::vector<double> best_totals_;
    std::vector<double> weights_;
};

}  // namespace fleetplan
