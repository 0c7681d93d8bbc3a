// The movable replicas of one machine, laid out so that a swap with each of them can be estimated in one sweep.
#pragma once

#include <algorithm>
#include <vector>

#include "common/types.h"
#include "state/assignment.h"

namespace fleetplan {

// A *load* is a resource or an overuse. Amounts are floats, which vectorise. Rounding keeps their order, so an exact
// fit still looks like one.
class ResidentTable {
public:
    explicit ResidentTable(Index loads) : loads_(loads) {}

    Index size() const { return count_of(numbers_); }
    Index number(Index position) const { return numbers_[position]; }
    const Replica& replica(Index position) const { return replicas_[position]; }
    // By position.
    const float* amounts(Index load) const { return amounts_.data() + static_cast<std::ptrdiff_t>(load) * capacity_; }

    // `amount(load)` is what the replica takes here.
    template <typename AmountOf>
    void add(Index number, const Replica& replica, AmountOf amount) {
        if (size() == capacity_) {
            grow();
        }
        for (Index load = 0; load < loads_; ++load) {
            cell(load, size()) = static_cast<float>(amount(load));
        }
        numbers_.push_back(number);
        replicas_.push_back(replica);
    }

    // The last replica takes its position.
    void remove(Index position) {
        for (Index load = 0; load < loads_; ++load) {
            cell(load, position) = cell(load, size() - 1);
        }
        numbers_[position] = numbers_.back();
        replicas_[position] = replicas_.back();
        numbers_.pop_back();
        replicas_.pop_back();
    }

    void set_home(Index position, Index home) { replicas_[position].home = home; }

private:
    static constexpr Index kLeastCapacity = 8;

    float& cell(Index load, Index position) { return amounts_[static_cast<std::size_t>(load) * capacity_ + position]; }

    void grow() {
        const Index wider = std::max(kLeastCapacity, 2 * capacity_);
        std::vector<float> moved(static_cast<std::size_t>(loads_) * wider);
        for (Index load = 0; load < loads_; ++load) {
            std::copy_n(amounts(load), size(), moved.begin() + static_cast<std::ptrdiff_t>(load) * wider);
        }
        amounts_.swap(moved);
        capacity_ = wider;
    }

    Index loads_;
    Index capacity_ = 0;
    std::vector<Index> numbers_;
    std::vector<Replica> replicas_;
    std::vector<float> amounts_;
};

}  // namespace fleetplan
