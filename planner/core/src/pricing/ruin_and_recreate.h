#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "common/random.h"
#include "pricing/knapsack.h"

namespace fleetplan {

// Heuristic pricing by ruin and recreate: drop a few replicas, then refill greedily by noisy value for size.
class RuinAndRecreate {
public:
    RuinAndRecreate(Knapsack knapsack, std::uint64_t seed)
        : knapsack_(std::move(knapsack)), random_(seed), weights_(knapsack_.resources()) {
        for (Index shape = 0; shape < knapsack_.shapes(); ++shape) {
            if (knapsack_.value(shape) > kEpsilon && knapsack_.fits(shape)) {
                worthwhile_.push_back(shape);
            }
        }
    }

    // Refill `tries` times, the first time from as much of `start` as fits and with no noise.
    PricingResult solve(const Column& start, Index tries) {
        require(all_within(start, 0, knapsack_.shapes()), "the start names an unknown shape");
        for (const Index shape : start) {
            if (knapsack_.fits(shape) && knapsack_.gpu_need(shape) <= knapsack_.largest_gpu_need()) {
                take({shape, knapsack_.tightest_devices(shape)});
            }
        }
        for (Index attempt = 0; attempt < tries; ++attempt) {
            recreate(attempt > 0);
            accept_or_reject();
            ruin();
        }
        return best_;
    }

private:
    static constexpr double kMostNoise = 0.4;
    // How much more the noise shakes a resource's weight than a shape's value.
    static constexpr double kWeightNoise = 4;
    static constexpr double kRandomFirstPick = 0.5;
    static constexpr double kMostValuablePick = 0.3;
    // A column this much worse may be accepted, so that the search can wander.
    static constexpr double kTolerance = 0.02;
    static constexpr double kLeastRuined = 1.5;
    static constexpr double kMostRuined = 4;
    static constexpr Work kWorkPerScan = 8;
    static constexpr Work kWorkPerReplica = 4;

    struct Taken {
        Index shape;
        DeviceMask devices;
    };

    struct Picks {
        Index densest = kNone;
        Index most_valuable = kNone;
    };

    void take(Taken replica) {
        knapsack_.take(replica.shape, replica.devices);
        current_.push_back(replica);
        current_value_ += knapsack_.value(replica.shape);
    }

    void recreate(bool randomised) {
        const double draw = random_.uniform();
        const double noise = randomised ? kMostNoise * draw * draw : 0;
        bool pick_at_random = randomised && random_.uniform() < kRandomFirstPick;
        fitting_ = worthwhile_;
        while (count_of(current_) < kLongestColumn) {
            const Picks picks = narrow(noise);
            if (fitting_.empty()) {
                return;
            }
            record_with(picks.most_valuable);
            Index shape = picks.densest == kNone ? picks.most_valuable : picks.densest;
            if (pick_at_random) {
                shape = fitting_[random_.below(count_of(fitting_))];
                pick_at_random = false;
            } else if (randomised && random_.uniform() < kMostValuablePick) {
                shape = picks.most_valuable;
            }
            take({shape, knapsack_.tightest_devices(shape)});
        }
    }

    // Keep only the shapes that still fit, and pick among them.
    Picks narrow(double noise) {
        const Index resources = knapsack_.resources();
        for (Index resource = 0; resource < resources; ++resource) {
            const double free = static_cast<double>(knapsack_.free(resource));
            weights_[resource] = (1 + kWeightNoise * noise * random_.uniform()) / (free + 0.5);
        }
        best_.work += count_of(fitting_) + kWorkPerScan;
        const Amount largest_gpu_need = knapsack_.largest_gpu_need();
        Picks picks;
        double best_density = 0;
        double best_value = 0;
        Index kept = 0;
        for (const Index shape : fitting_) {
            if (knapsack_.gpu_need(shape) > largest_gpu_need || !knapsack_.fits(shape)) {
                continue;
            }
            fitting_[kept++] = shape;
            double size = kEpsilon;
            for (Index resource = 0; resource < resources; ++resource) {
                size += static_cast<double>(knapsack_.demand(shape)[resource]) * weights_[resource];
            }
            const double value = knapsack_.value(shape);
            if (value * (1 + noise) > best_density * size) {
                const double density = value * (1 + noise * random_.uniform()) / size;
                if (density > best_density) {
                    picks.densest = shape;
                    best_density = density;
                }
            }
            if (value > best_value) {
                picks.most_valuable = shape;
                best_value = value;
            }
        }
        fitting_.resize(kept);
        return picks;
    }

    // Remember the current column with one more replica, if that is the best yet.
    void record_with(Index shape) {
        const double value = current_value_ + knapsack_.value(shape);
        if (value > best_value_ + kEpsilon) {
            best_value_ = value;
            best_.column.clear();
            for (const Taken& replica : current_) {
                best_.column.push_back(replica.shape);
            }
            best_.column.push_back(shape);
        }
    }

    // Empty the knapsack, and make its column the one to go on from if it is good enough.
    void accept_or_reject() {
        for (const Taken& replica : current_) {
            knapsack_.put_back(replica.shape, replica.devices);
        }
        if (current_value_ >= accepted_value_ * (1 - kTolerance * random_.uniform())) {
            accepted_.swap(current_);
            accepted_value_ = current_value_;
        }
        current_.clear();
        current_value_ = 0;
    }

    // Fill the knapsack with the accepted column, less a few replicas.
    void ruin() {
        const double ruined = kLeastRuined + (kMostRuined - kLeastRuined) * random_.uniform();
        const double chance = ruined / std::max(1, count_of(accepted_));
        for (const Taken& replica : accepted_) {
            if (random_.uniform() > chance) {
                take(replica);
            }
        }
        best_.work += kWorkPerReplica * count_of(accepted_);
    }

    Knapsack knapsack_;
    Random random_;
    std::vector<double> weights_;
    std::vector<Index> worthwhile_;
    std::vector<Index> fitting_;
    std::vector<Taken> current_;
    std::vector<Taken> accepted_;
    double current_value_ = 0;
    double accepted_value_ = 0;
    double best_value_ = 0;
    PricingResult best_;
};

}  // namespace fleetplan
