// The pricing problem of column generation: what is the most valuable set of replicas that one machine can hold?
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "common/types.h"
#include "gpu/device_packing.h"

namespace fleetplan {

// What one machine holds, as the shape of each replica.
using Column = std::vector<Index>;

constexpr Index kLongestColumn = 1024;

// A bounded multidimensional knapsack with GPU devices, and what is still free in it.
class Knapsack {
public:
    // All by shape, except `room`, by resource, and `free_devices`, by device. `cap` is how many may be taken.
    Knapsack(std::vector<double> value, std::vector<Amount> cap, Matrix<Amount> demand, std::vector<Amount> gpu_need,
             std::vector<Amount> room, std::vector<Amount> free_devices)
        : value_(std::move(value)),
          cap_(std::move(cap)),
          demand_(std::move(demand)),
          gpu_need_(std::move(gpu_need)),
          free_(std::move(room)),
          free_devices_(std::move(free_devices)) {
        require(count_of(cap_) == shapes() && demand_.rows() == shapes() && count_of(gpu_need_) == shapes(),
                "value, cap, demand and gpu_need must each have one entry for each shape");
        require(demand_.columns() == resources(), "demand and room must have the same resources");
        require(count_of(free_devices_) <= kMostDevices, "a machine has at most 63 GPU devices");
        require(all_within(value_, -1e300, 1e300), "a value is not finite");
        require(all_within(demand_.cells(), Amount{0}, 2 * kUnlimited), "a demand is out of range");
        require(all_within(gpu_need_, Amount{0}, kUnlimited), "a GPU need is out of range");
        require(all_within(free_devices_, -kUnlimited, kWholeGpu + 1), "a device's free share is out of range");
    }

    Index shapes() const { return count_of(value_); }
    Index resources() const { return count_of(free_); }
    double value(Index shape) const { return value_[shape]; }
    const Amount* demand(Index shape) const { return demand_[shape]; }
    Amount gpu_need(Index shape) const { return gpu_need_[shape]; }
    Amount free(Index resource) const { return free_[resource]; }

    // Whether one more replica is allowed and fits, devices aside.
    bool fits(Index shape) const {
        bool fitting = cap_[shape] > 0;
        const Amount* asked = demand_[shape];
        for (Index resource = 0; resource < resources(); ++resource) {
            fitting &= asked[resource] <= free_[resource];
        }
        return fitting;
    }

    // The largest GPU need that the devices can still take.
    Amount largest_gpu_need() const {
        Amount widest = 0;
        Amount whole = 0;
        for (const Amount share : free_devices_) {
            widest = std::max(widest, share);
            whole += share == kWholeGpu ? kWholeGpu : 0;
        }
        return std::max(widest, whole);
    }

    // The devices with the least to spare that can take a replica of this shape.
    DeviceMask tightest_devices(Index shape) const {
        const Amount share = share_per_device(gpu_need_[shape]);
        DeviceMask mask = 0;
        for (Amount left = gpu_need_[shape]; left > 0; left -= kWholeGpu) {
            Index tightest = kNone;
            for (Index device = 0; device < count_of(free_devices_); ++device) {
                const bool usable = free_devices_[device] >= share && !has_device(mask, device);
                if (usable && (tightest == kNone || free_devices_[device] < free_devices_[tightest])) {
                    tightest = device;
                }
            }
            if (tightest == kNone) {
                break;
            }
            mask |= device_bit(tightest);
        }
        return mask;
    }

    void take(Index shape, DeviceMask devices = 0) { change(shape, devices, 1); }
    void put_back(Index shape, DeviceMask devices = 0) { change(shape, devices, -1); }

private:
    void change(Index shape, DeviceMask devices, Amount copies) {
        cap_[shape] -= copies;
        for (Index resource = 0; resource < resources(); ++resource) {
            free_[resource] -= copies * demand_[shape][resource];
        }
        for (Index device = 0; devices != 0 && device < count_of(free_devices_); ++device) {
            if (has_device(devices, device)) {
                free_devices_[device] -= copies * share_per_device(gpu_need_[shape]);
            }
        }
    }

    std::vector<double> value_;
    std::vector<Amount> cap_;
    Matrix<Amount> demand_;
    std::vector<Amount> gpu_need_;
    std::vector<Amount> free_;
    std::vector<Amount> free_devices_;
};

// What a pricing algorithm found, and the work that it took.
struct PricingResult {
    Column column;
    Work work = 0;
    // Whether no better column exists.
    bool proved = false;
};

}  // namespace fleetplan
