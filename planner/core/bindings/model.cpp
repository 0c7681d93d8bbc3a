#include "model/model.h"

#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "module.h"

namespace fleetplan::bindings {
namespace {

using namespace nb::literals;
using AccessTable = Array<std::uint8_t, 2>;

void bind_rule_set(nb::module_& module) {
    nb::class_<RuleSet>(module, "RuleSet")
        .def(nb::init<Index, Index>(), "workloads"_a, "candidates"_a)
        .def(
            "add_scope",
            [](RuleSet& self, const Ints& buckets, bool per_machine) {
                return self.add_scope(to_indices(buckets), per_machine);
            },
            "bucket_of_candidate"_a, nb::kw_only(), "per_machine"_a)
        .def("add_tally", &RuleSet::add_tally, "scope"_a, "members"_a, "weights"_a)
        .def("add_limit", &RuleSet::add_limit, "tally"_a, "ceiling"_a, nb::kw_only(), "guard"_a = kNone,
             "soft"_a = false)
        .def("add_affinity", &RuleSet::add_affinity, "tally"_a, "partners"_a)
        .def("add_share_limit", &RuleSet::add_share_limit, "tally"_a, "share"_a)
        .def("add_spread", &RuleSet::add_spread, "tally"_a, nb::kw_only(), "max_skew"_a = kUnlimited,
             "max_per_domain"_a = kUnlimited, "min_domains"_a = 0, "soft"_a = false)
        .def("add_crowding", &RuleSet::add_crowding, "tally"_a, "others"_a, "ceiling"_a)
        .def("add_gang", &RuleSet::add_gang, "tally"_a)
        .def(
            "counts",
            [](const RuleSet& self, Index workload) {
                require(0 <= workload && workload < self.workloads(), "there is no such workload");
                return !self.contributions(workload).empty();
            },
            "workload"_a);
}

auto list_setter(std::vector<double> Objective::* term) {
    return [term](Objective& self, const Floats& costs) { self.*term = to_vector(costs); };
}

auto table_setter(AssignmentCost Objective::* term) {
    return [term](Objective& self, const Ints& row, const FloatTable& cost) {
        self.*term = {to_indices(row), to_matrix(cost)};
    };
}

void bind_objective(nb::module_& module) {
    nb::class_<Objective>(module, "Objective")
        .def(nb::init<>())
        .def("set_away", list_setter(&Objective::away), "costs"_a)
        .def("set_left_out", list_setter(&Objective::left_out), "costs"_a)
        .def("set_machine", list_setter(&Objective::machine), "costs"_a)
        .def("set_assignment", table_setter(&Objective::assignment), "row"_a, "cost"_a)
        .def("set_arrival", table_setter(&Objective::arrival), "row"_a, "cost"_a)
        .def(
            "add_excess", [](Objective& self, Index rule, double cost) { self.excesses.push_back({rule, cost}); },
            "rule"_a, "cost"_a)
        .def(
            "add_overuse",
            [](Objective& self, const Ints& demand, const Floats& threshold, double cost) {
                self.overuses.push_back({to_vector(demand), to_vector(threshold), cost});
            },
            "demand"_a, "threshold"_a, "cost"_a)
        .def(
            "add_locality",
            [](Objective& self, Index first, Index second, double cost) {
                self.localities.push_back({first, second, cost});
            },
            "first_tally"_a, "second_tally"_a, "cost"_a);
}

std::vector<Resource> to_resources(const Floats& typical_demand, const Bools& transient) {
    require_same_size(typical_demand, transient);
    std::vector<Resource> resources;
    for (std::size_t index = 0; index < transient.size(); ++index) {
        resources.push_back({typical_demand(index), transient(index)});
    }
    return resources;
}

std::vector<Workload> to_workloads(const Ints& profile, const Ints& minimum, const Ints& gpu_need,
                                   const Bools& daemon) {
    require_same_size(profile, minimum, gpu_need, daemon);
    std::vector<Workload> workloads;
    for (std::size_t index = 0; index < profile.size(); ++index) {
        workloads.push_back({to_index(profile(index)), minimum(index), gpu_need(index), daemon(index)});
    }
    return workloads;
}

std::vector<Candidate> to_candidates(const Ints& gpus, const Ints& gpu_held) {
    require_same_size(gpus, gpu_held);
    std::vector<Candidate> candidates;
    for (std::size_t index = 0; index < gpus.size(); ++index) {
        candidates.push_back({to_index(gpus(index)), gpu_held(index)});
    }
    return candidates;
}

Matrix<Access> to_access(const AccessTable& table) {
    std::vector<Access> cells(table.size());
    for (std::size_t index = 0; index < cells.size(); ++index) {
        cells[index] = static_cast<Access>(table.data()[index]);
    }
    return {static_cast<Index>(table.shape(0)), static_cast<Index>(table.shape(1)), std::move(cells)};
}

}  // namespace

void bind_model(nb::module_& module) {
    bind_rule_set(module);
    bind_objective(module);
    nb::class_<Model>(module, "Model")
        .def(
            "__init__",
            [](Model* self, const Floats& typical_demand, const Bools& transient, const IntTable& demand,
               const Ints& profile, const Ints& minimum, const Ints& gpu_need, const Bools& daemon, const Ints& gpus,
               const Ints& gpu_held, const AccessTable& access, const RuleSet& rules,
               const std::vector<Objective>& objectives) {
                new (self)
                    Model({to_resources(typical_demand, transient), to_workloads(profile, minimum, gpu_need, daemon),
                           to_candidates(gpus, gpu_held), to_matrix(demand), to_access(access), rules, objectives});
            },
            nb::kw_only(), "typical_demand"_a, "transient"_a, "demand"_a, "profile"_a, "minimum"_a, "gpu_need"_a,
            "daemon"_a, "gpus"_a, "gpu_held"_a, "access"_a, "rules"_a, "objectives"_a);
}

}  // namespace fleetplan::bindings
