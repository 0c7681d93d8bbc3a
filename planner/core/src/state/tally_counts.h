// Each tally's count in each bucket.
#pragma once

#include <vector>

#include "common/count_map.h"
#include "common/types.h"
#include "model/rule_set.h"
#include "state/assignment.h"

namespace fleetplan {

// Tallies by machine are mostly 0, so each machine keeps its own in a hash table. The others lie in one array.
class TallyCounts {
public:
    TallyCounts(const RuleSet& rules, const Assignment& assignment)
        : rules_(rules),
          assignment_(assignment),
          on_machine_(assignment.machines()),
          machines_on_(rules.scopes().size(), kNone) {
        std::size_t cells = 0;
        for (const Tally& tally : rules.tallies()) {
            const Scope& scope = rules.scopes()[tally.scope];
            Counter counter{tally.scope, scope.per_machine, 0, kNone, cells};
            if (!scope.per_machine) {
                cells += scope.buckets;
            } else if (tally.compared) {
                if (machines_on_[tally.scope] == kNone) {
                    machines_on_[tally.scope] = count_staying_on(tally.scope);
                    compared_scopes_.push_back(tally.scope);
                }
                counter.histogram = count_of(histograms_);
                histograms_.emplace_back();
            }
            counters_.push_back(counter);
        }
        cells_.resize(cells);
    }

    // kNone for a place that is no machine, or lies outside the scope.
    Index bucket(Index scope, Index place) const {
        if (!is_machine(place)) {
            return kNone;
        }
        const Scope& division = rules_.scopes()[scope];
        const Index found = division.bucket_of_candidate[assignment_.machine(place).candidate];
        return division.per_machine && found != kNone ? place : found;
    }

    Amount count(Index tally, Index bucket) const {
        const Counter& counter = counters_[tally];
        return counter.per_machine ? on_machine_[bucket].get(tally) : cells_[counter.first_cell + bucket];
    }

    // How many buckets hold anything.
    Index occupied(Index tally) const { return counters_[tally].occupied; }

    // Call `visit(count, domains)` for each group of domains with an equal count, of a tally that is `compared`.
    template <typename Visit>
    void for_each_level(Index tally, Visit visit) const {
        const Counter& counter = counters_[tally];
        if (!counter.per_machine) {
            for (Index bucket = 0; bucket < rules_.scopes()[counter.scope].buckets; ++bucket) {
                visit(cells_[counter.first_cell + bucket], 1);
            }
            return;
        }
        const std::vector<Index>& histogram = histograms_[counter.histogram];
        if (machines_on_[counter.scope] > counter.occupied) {
            visit(0, machines_on_[counter.scope] - counter.occupied);
        }
        for (Index level = 1; level < count_of(histogram); ++level) {
            if (histogram[level] > 0) {
                visit(level, histogram[level]);
            }
        }
    }

    // The scopes by machine in which some tally is `compared`, and how many machines are on in one of those.
    const std::vector<Index>& compared_scopes() const { return compared_scopes_; }
    Index machines_on(Index scope) const { return machines_on_[scope]; }

    void switch_machine(Index machine, bool on) {
        for (const Index scope : compared_scopes_) {
            if (bucket(scope, machine) != kNone) {
                machines_on_[scope] += on ? 1 : -1;
            }
        }
    }

    void move(Index workload, Index from, Index to) {
        for (const Contribution& contribution : rules_.contributions(workload)) {
            const Index scope = counters_[contribution.tally].scope;
            const Index left = bucket(scope, from);
            const Index entered = bucket(scope, to);
            if (left != entered) {
                add(contribution.tally, left, -contribution.weight);
                add(contribution.tally, entered, contribution.weight);
            }
        }
    }

private:
    struct Counter {
        Index scope;
        bool per_machine;
        Index occupied;
        Index histogram;
        std::size_t first_cell;
    };

    Index count_staying_on(Index scope) const {
        Index domains = 0;
        for (Index machine = 0; machine < assignment_.machines(); ++machine) {
            if (assignment_.machine(machine).stays_on && bucket(scope, machine) != kNone) {
                ++domains;
            }
        }
        return domains;
    }

    void add(Index tally, Index bucket, Amount change) {
        if (bucket == kNone) {
            return;
        }
        Counter& counter = counters_[tally];
        const Amount after = counter.per_machine ? on_machine_[bucket].add(tally, change)
                                                 : cells_[counter.first_cell + bucket] += change;
        const Amount before = after - change;
        if (before == 0) {
            ++counter.occupied;
        } else if (after == 0) {
            --counter.occupied;
        }
        if (counter.histogram != kNone) {
            std::vector<Index>& histogram = histograms_[counter.histogram];
            if (after >= count_of(histogram)) {
                histogram.resize(after + 1);
            }
            --histogram[before];
            ++histogram[after];
        }
    }

    const RuleSet& rules_;
    const Assignment& assignment_;
    std::vector<Counter> counters_;
    std::vector<Amount> cells_;
    std::vector<CountMap> on_machine_;
    // By scope, or kNone for one that is not among the `compared_scopes_`.
    std::vector<Index> machines_on_;
    std::vector<Index> compared_scopes_;
    // How many machines have each count above 0, so that a spread over thousands of them is quick to read.
    std::vector<std::vector<Index>> histograms_;
};

}  // namespace fleetplan
