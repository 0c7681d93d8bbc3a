#include "arrays.h"
#include "module.h"
#include "pricing/branch_and_bound.h"
#include "pricing/ruin_and_recreate.h"

namespace fleetplan::bindings {

void bind_pricing(nb::module_& module) {
    using namespace nb::literals;

    nb::class_<Knapsack>(module, "Knapsack")
        .def(
            "__init__",
            [](Knapsack* self, const Floats& value, const Ints& cap, const IntTable& demand, const Ints& gpu_need,
               const Ints& room, const Ints& free_devices) {
                new (self) Knapsack(to_vector(value), to_vector(cap), to_matrix(demand), to_vector(gpu_need),
                                    to_vector(room), to_vector(free_devices));
            },
            nb::kw_only(), "value"_a, "cap"_a, "demand"_a, "gpu_need"_a, "room"_a, "free_devices"_a);

    nb::class_<PricingResult>(module, "PricingResult")
        .def_prop_ro(
            "column", [](const PricingResult& result) { return to_numpy<std::int64_t>(result.column); },
            nb::rv_policy::move)
        .def_ro("work", &PricingResult::work)
        .def_ro("proved", &PricingResult::proved);

    module.def(
        "ruin_and_recreate",
        [](const Knapsack& knapsack, const Ints& start, Index tries, std::uint64_t seed) {
            return RuinAndRecreate(knapsack, seed).solve(to_indices(start), tries);
        },
        "knapsack"_a, "start"_a, "tries"_a, "seed"_a, ReleaseGil());

    nb::class_<BranchAndBound>(module, "BranchAndBound")
        .def(
            "__init__",
            [](BranchAndBound* self, const Knapsack& knapsack, const Floats& resource_prices, const Ints& most) {
                new (self) BranchAndBound(knapsack, to_vector(resource_prices), to_vector(most));
            },
            "knapsack"_a, "resource_prices"_a, "most"_a)
        .def_prop_ro("root_bound", &BranchAndBound::root_bound)
        .def(
            "solve", [](BranchAndBound copy, double cutoff, Work most_work) { return copy.solve(cutoff, most_work); },
            "cutoff"_a, "most_work"_a, ReleaseGil());
}

}  // namespace fleetplan::bindings
