// Bin packing of GPU needs onto one machine's devices.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "common/types.h"

namespace fleetplan {

// A set of one machine's devices, one bit each.
using DeviceMask = std::int64_t;

// Needs and loads are in thousandths of a device. A need above this is a number of whole devices.
constexpr Amount kWholeGpu = 1000;
constexpr Index kMostDevices = 63;

inline DeviceMask device_bit(Index device) { return DeviceMask{1} << device; }
inline bool has_device(DeviceMask mask, Index device) { return (mask & device_bit(device)) != 0; }
// What a need takes of each device that it is given.
inline Amount share_per_device(Amount need) { return std::min(need, kWholeGpu); }

// Best-fit decreasing with bounded backtracking. It may miss a packing, but never reports a false one.
class DevicePacker {
public:
    // Add `needs`, which descend, to `loads`. Return whether all fit; `masks()` then gives each need's devices.
    bool pack(std::vector<Amount>& loads, const std::vector<Amount>& needs) {
        masks_.assign(needs.size(), 0);
        chosen_.resize(needs.size());
        Index first_share = 0;
        for (; first_share < count_of(needs) && needs[first_share] >= kWholeGpu; ++first_share) {
            if (!take_whole_devices(loads, needs[first_share] / kWholeGpu, masks_[first_share])) {
                return false;
            }
        }
        return pack_shares(loads, needs, first_share);
    }

    const std::vector<DeviceMask>& masks() const { return masks_; }

private:
    static constexpr Index kMostBacktracks = 2000;

    static bool take_whole_devices(std::vector<Amount>& loads, Amount wanted, DeviceMask& mask) {
        for (Index device = 0; device < count_of(loads) && wanted > 0; ++device) {
            if (loads[device] == 0) {
                loads[device] = kWholeGpu;
                mask |= device_bit(device);
                --wanted;
            }
        }
        return wanted == 0;
    }

    static Index fullest_fitting(const std::vector<Amount>& loads, Amount need, Amount lighter_than) {
        Index fullest = kNone;
        for (Index device = 0; device < count_of(loads); ++device) {
            const bool fits = loads[device] < lighter_than && loads[device] + need <= kWholeGpu;
            if (fits && (fullest == kNone || loads[device] > loads[fullest])) {
                fullest = device;
            }
        }
        return fullest;
    }

    bool pack_shares(std::vector<Amount>& loads, const std::vector<Amount>& needs, Index first) {
        Index next = first;
        // Devices with equal loads are alike, so a need that is taken back tries only lighter ones.
        Amount lighter_than = kWholeGpu;
        for (Index step = 0; step < count_of(needs) + kMostBacktracks; ++step) {
            if (next == count_of(needs)) {
                return true;
            }
            const Index device = fullest_fitting(loads, needs[next], lighter_than);
            if (device != kNone) {
                loads[device] += needs[next];
                chosen_[next] = device;
                masks_[next++] = device_bit(device);
                lighter_than = kWholeGpu;
            } else if (next == first) {
                return false;
            } else {
                --next;
                loads[chosen_[next]] -= needs[next];
                lighter_than = loads[chosen_[next]];
            }
        }
        return false;
    }

    std::vector<DeviceMask> masks_;
    std::vector<Index> chosen_;
};

// Return devices for needs in any order, or nothing if no way was found.
inline std::optional<std::vector<DeviceMask>> pack_devices(std::vector<Amount> loads,
                                                           const std::vector<Amount>& needs) {
    require(count_of(loads) <= kMostDevices, "a machine has at most 63 GPU devices");
    require(all_within(loads, Amount{0}, kUnlimited), "a device's load is out of range");
    require(all_within(needs, Amount{0}, kUnlimited), "a GPU need is out of range");
    std::vector<Index> order(needs.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return needs[a] > needs[b]; });
    std::vector<Amount> descending;
    for (const Index position : order) {
        descending.push_back(needs[position]);
    }
    DevicePacker packer;
    if (!packer.pack(loads, descending)) {
        return std::nullopt;
    }
    std::vector<DeviceMask> masks(needs.size());
    for (Index position = 0; position < count_of(order); ++position) {
        masks[order[position]] = packer.masks()[position];
    }
    return masks;
}

}  // namespace fleetplan
