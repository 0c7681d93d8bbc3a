#pragma once

#include <cstdint>
#include <vector>

#include "common/types.h"

namespace fleetplan {

// Counts by key, of which only those that are not 0 take room: a hash table with linear probing.
class CountMap {
public:
    Amount get(Index key) const { return slots_.empty() ? 0 : slots_[find(key)].count; }

    // Return the new count.
    Amount add(Index key, Amount change) {
        if (2 * used_ >= count_of(slots_)) {
            grow();
        }
        const Index position = find(key);
        Slot& slot = slots_[position];
        if (slot.count == 0) {
            slot.key = key;
            ++used_;
        }
        const Amount count = slot.count += change;
        if (count == 0) {
            close_gap(position);
            --used_;
        }
        return count;
    }

private:
    struct Slot {
        Index key = kNone;
        Amount count = 0;
    };

    static constexpr Index kLeastSlots = 16;
    // 2^64 over the golden ratio, which scatters keys that are close together.
    static constexpr std::uint64_t kScatter = 0x9E3779B97F4A7C15ULL;

    Index first_choice(Index key) const {
        return static_cast<Index>((static_cast<std::uint64_t>(key) * kScatter) >> 33) & mask_;
    }

    // The slot that holds a key, or else the empty one where it would go.
    Index find(Index key) const {
        Index position = first_choice(key);
        while (slots_[position].count != 0 && slots_[position].key != key) {
            position = (position + 1) & mask_;
        }
        return position;
    }

    // Move back the later slots whose search would otherwise end at the gap.
    void close_gap(Index gap) {
        for (Index next = (gap + 1) & mask_; slots_[next].count != 0; next = (next + 1) & mask_) {
            const Index displacement = (next - first_choice(slots_[next].key)) & mask_;
            if (displacement >= ((next - gap) & mask_)) {
                slots_[gap] = slots_[next];
                slots_[next] = {};
                gap = next;
            }
        }
    }

    void grow() {
        std::vector<Slot> old(slots_.empty() ? kLeastSlots : 2 * slots_.size());
        old.swap(slots_);
        mask_ = count_of(slots_) - 1;
        for (const Slot& slot : old) {
            if (slot.count != 0) {
                slots_[find(slot.key)] = slot;
            }
        }
    }

    std::vector<Slot> slots_;
    Index mask_ = 0;
    Index used_ = 0;
};

}  // namespace fleetplan
