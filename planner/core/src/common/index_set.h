#pragma once

#include <vector>

#include "common/types.h"

namespace fleetplan {

// A set of small numbers, with constant time to add one, drop one, or pick the nth.
class IndexSet {
public:
    explicit IndexSet(Index end) : position_(end, kNone) {}

    const std::vector<Index>& members() const { return members_; }
    Index size() const { return count_of(members_); }
    bool empty() const { return members_.empty(); }
    bool contains(Index value) const { return position_[value] != kNone; }

    void set(Index value, bool member) {
        if (member == contains(value)) {
            return;
        }
        if (member) {
            position_[value] = size();
            members_.push_back(value);
            return;
        }
        members_[position_[value]] = members_.back();
        position_[members_.back()] = position_[value];
        members_.pop_back();
        position_[value] = kNone;
    }

    void clear() {
        for (const Index value : members_) {
            position_[value] = kNone;
        }
        members_.clear();
    }

private:
    std::vector<Index> members_;
    std::vector<Index> position_;
};

}  // namespace fleetplan
