#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "pricing/knapsack.h"

namespace fleetplan {

// Exact pricing, devices aside, by depth-first branch and bound under a Lagrangian bound.
//
// At any non-negative resource prices, a column is worth at most the price of the whole room, less the reduced cost
// (price of its demand minus its value) of each replica in it.
class BranchAndBound {
public:
    // `most` is, by shape, a limit on how many replicas any column holds. Shapes with none are ignored.
    BranchAndBound(Knapsack knapsack, const std::vector<double>& resource_prices, const std::vector<Amount>& most)
        : knapsack_(std::move(knapsack)) {
        require(count_of(resource_prices) == knapsack_.resources(), "each resource needs a price");
        require(all_within(resource_prices, 0.0, 1e300), "a resource's price is negative or not finite");
        require(count_of(most) == knapsack_.shapes(), "each shape needs a limit");
        for (Index resource = 0; resource < knapsack_.resources(); ++resource) {
            room_price_ += resource_prices[resource] * static_cast<double>(knapsack_.free(resource));
        }
        for (Index shape = 0; shape < knapsack_.shapes(); ++shape) {
            if (most[shape] > 0) {
                branches_.push_back({shape, reduced_cost(shape, resource_prices), 0});
            }
        }
        std::stable_sort(branches_.begin(), branches_.end(),
                         [](const Branch& a, const Branch& b) { return a.reduced_cost < b.reduced_cost; });
        for (auto branch = branches_.rbegin(); branch != branches_.rend(); ++branch) {
            total_gain_ -= static_cast<double>(most[branch->shape]) * std::min(0.0, branch->reduced_cost);
            branch->gain_from_here = total_gain_;
        }
    }

    // What no column is worth more than, before any search.
    double root_bound() const { return room_price_ + total_gain_; }

    // Look at every column worth more than `cutoff`, unless that takes more than `most_work`.
    PricingResult solve(double cutoff, Work most_work) {
        PricingResult result;
        std::vector<Index> path;
        Index next = 0;
        double value = 0;
        double reduced = 0;
        while (result.work < most_work && count_of(path) <= kLongestColumn) {
            ++result.work;
            if (next < count_of(branches_) && bound(branches_[next], reduced) > cutoff + kEpsilon) {
                const Branch& branch = branches_[next];
                if (!knapsack_.fits(branch.shape)) {
                    ++next;
                    continue;
                }
                knapsack_.take(branch.shape);
                path.push_back(next);
                value += knapsack_.value(branch.shape);
                reduced += branch.reduced_cost;
                if (value > cutoff + kEpsilon) {
                    cutoff = value;
                    result.column = column_of(path);
                }
            } else if (!path.empty()) {
                const Branch& branch = branches_[path.back()];
                knapsack_.put_back(branch.shape);
                value -= knapsack_.value(branch.shape);
                reduced -= branch.reduced_cost;
                next = path.back() + 1;
                path.pop_back();
            } else {
                result.proved = true;
                break;
            }
        }
        return result;
    }

private:
    struct Branch {
        Index shape;
        double reduced_cost;
        // The most that negative reduced costs can add, from this branch on.
        double gain_from_here;
    };

    double reduced_cost(Index shape, const std::vector<double>& prices) const {
        double price = 0;
        for (Index resource = 0; resource < knapsack_.resources(); ++resource) {
            price += prices[resource] * static_cast<double>(knapsack_.demand(shape)[resource]);
        }
        return price - knapsack_.value(shape);
    }

    double bound(const Branch& branch, double reduced_so_far) const {
        return room_price_ - reduced_so_far + branch.gain_from_here - std::max(0.0, branch.reduced_cost);
    }

    Column column_of(const std::vector<Index>& path) const {
        Column column;
        for (const Index position : path) {
            column.push_back(branches_[position].shape);
        }
        return column;
    }

    Knapsack knapsack_;
    std::vector<Branch> branches_;
    double room_price_ = 0;
    double total_gain_ = 0;
};

}  // namespace fleetplan
