// The number types and containers that the whole core shares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

namespace fleetplan {

// The position of a replica, machine, workload or rule in its table.
using Index = std::int32_t;
// An exact quantity of a resource, or a count.
using Amount = std::int64_t;
// Counted effort, which stands in for time so that a seed always gives the same result.
using Work = std::int64_t;

constexpr Index kNone = -1;
// Sums of a few amounts up to this size cannot overflow.
constexpr Amount kUnlimited = Amount{1} << 61;
// Costs closer than this are equal.
constexpr double kEpsilon = 1e-9;

// Refuse bad input. Python sees a ValueError.
inline void require(bool holds, const char* message) {
    if (!holds) {
        throw std::invalid_argument(message);
    }
}

template <typename Container>
Index count_of(const Container& values) {
    return static_cast<Index>(values.size());
}

// Whether `low <= value < end` for every value.
template <typename Container, typename Value>
bool all_within(const Container& values, Value low, Value end) {
    for (const auto value : values) {
        if (!(low <= value && value < end)) {
            return false;
        }
    }
    return true;
}

// A dense table, stored row by row.
template <typename Value>
class Matrix {
public:
    Matrix() = default;
    Matrix(Index rows, Index columns, Value fill = {})
        : rows_(rows), columns_(columns), cells_(static_cast<std::size_t>(rows) * columns, fill) {}
    Matrix(Index rows, Index columns, std::vector<Value> cells)
        : rows_(rows), columns_(columns), cells_(std::move(cells)) {
        require(cells_.size() == static_cast<std::size_t>(rows) * columns, "a table has the wrong number of cells");
    }

    Index rows() const { return rows_; }
    Index columns() const { return columns_; }
    const std::vector<Value>& cells() const { return cells_; }
    Value* operator[](Index row) { return cells_.data() + static_cast<std::ptrdiff_t>(row) * columns_; }
    const Value* operator[](Index row) const { return cells_.data() + static_cast<std::ptrdiff_t>(row) * columns_; }

private:
    Index rows_ = 0;
    Index columns_ = 0;
    std::vector<Value> cells_;
};

}  // namespace fleetplan
