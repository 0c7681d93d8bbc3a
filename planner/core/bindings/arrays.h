// Copies between NumPy arrays and the core's containers. The core never keeps a pointer into Python's memory.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <limits>
#include <memory>
#include <vector>

#include "common/types.h"

namespace fleetplan::bindings {

namespace nb = nanobind;

template <typename Value, std::size_t Dimensions = 1>
using Array = nb::ndarray<const Value, nb::ndim<Dimensions>, nb::c_contig, nb::device::cpu>;
using Ints = Array<std::int64_t>;
using Floats = Array<double>;
using Bools = Array<bool>;
using IntTable = Array<std::int64_t, 2>;
using FloatTable = Array<double, 2>;
using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;

constexpr std::int64_t kMostIndex = std::numeric_limits<Index>::max();

inline Index to_index(std::int64_t value) {
    require(-kMostIndex <= value && value <= kMostIndex, "an index is out of range");
    return static_cast<Index>(value);
}

template <typename First, typename... Others>
void require_same_size(const First& first, const Others&... others) {
    require(((first.size() == others.size()) && ...), "arrays that run parallel differ in length");
}

template <typename Value, typename... Traits>
std::vector<Value> to_vector(const nb::ndarray<const Value, Traits...>& array) {
    return {array.data(), array.data() + array.size()};
}

template <typename... Traits>
std::vector<Index> to_indices(const nb::ndarray<const std::int64_t, Traits...>& array) {
    std::vector<Index> indices(array.size());
    for (std::size_t position = 0; position < indices.size(); ++position) {
        indices[position] = to_index(array.data()[position]);
    }
    return indices;
}

template <typename Value>
Matrix<Value> to_matrix(const Array<Value, 2>& array) {
    return {static_cast<Index>(array.shape(0)), static_cast<Index>(array.shape(1)), to_vector(array)};
}

template <typename Value, typename Container>
nb::ndarray<nb::numpy, Value, nb::ndim<1>> to_numpy(const Container& values) {
    auto copy = std::make_unique<std::vector<Value>>(values.begin(), values.end());
    // NumPy wants a real address even for an empty array.
    copy->reserve(1);
    const nb::capsule owner(copy.get(), [](void* held) noexcept { delete static_cast<std::vector<Value>*>(held); });
    std::vector<Value>* owned = copy.release();
    return {owned->data(), {owned->size()}, owner};
}

}  // namespace fleetplan::bindings
