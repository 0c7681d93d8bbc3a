#include "search/local_search.h"

#include <nanobind/stl/shared_ptr.h>

#include "arrays.h"
#include "module.h"
#include "search/diagnosis.h"

namespace fleetplan::bindings {
namespace {

using namespace nb::literals;

std::vector<Machine> to_machines(const Ints& candidate, const Bools& open, const Bools& stays_on) {
    require_same_size(candidate, open, stays_on);
    std::vector<Machine> machines(candidate.size());
    for (std::size_t index = 0; index < machines.size(); ++index) {
        machines[index] = {to_index(candidate(index)), open(index), stays_on(index)};
    }
    return machines;
}

std::vector<Replica> to_replicas(const Ints& workload, const Ints& machine, const Ints& home, const Bools& fixed,
                                 const Ints& home_devices) {
    require_same_size(workload, machine, home, fixed, home_devices);
    std::vector<Replica> replicas(workload.size());
    for (std::size_t index = 0; index < replicas.size(); ++index) {
        replicas[index] = {to_index(workload(index)), to_index(machine(index)), to_index(home(index)), fixed(index),
                           home_devices(index)};
    }
    return replicas;
}

void construct(LocalSearch* self, std::shared_ptr<const Model> model, const Ints& candidate, const Bools& open,
               const Bools& stays_on, const IntTable& room, const Ints& workload, const Ints& machine, const Ints& home,
               const Bools& fixed, const Ints& home_devices, std::uint64_t seed) {
    const nb::gil_scoped_release released;
    new (self) LocalSearch(model, to_machines(candidate, open, stays_on), to_matrix(room),
                           to_replicas(workload, machine, home, fixed, home_devices), seed);
}

auto current_machines(const LocalSearch& search) {
    std::vector<Index> machines(search.state().assignment().replicas());
    for (Index replica = 0; replica < count_of(machines); ++replica) {
        machines[replica] = search.state().replica(replica).machine;
    }
    return to_numpy<std::int64_t>(machines);
}

void bind_steps(nb::class_<LocalSearch>& search) {
    search
        .def(
            "set_prices", [](LocalSearch& self, const Floats& prices) { self.set_prices(to_vector(prices)); },
            "prices"_a)
        .def(
            "set_weights", [](LocalSearch& self, const Floats& weights) { self.set_weights(to_vector(weights)); },
            "weights"_a)
        .def(
            "favour", [](LocalSearch& self, const Floats& stakes) { self.favour(to_vector(stakes)); }, "stakes"_a)
        .def(
            "set_ceilings", [](LocalSearch& self, const Floats& ceilings) { self.set_ceilings(to_vector(ceilings)); },
            "ceilings"_a)
        .def(
            "set_slots",
            [](LocalSearch& self, const Ints& group_of_replica, const Ints& group, const Ints& machine) {
                self.set_slots(to_indices(group_of_replica), to_indices(group), to_indices(machine));
            },
            "group_of_replica"_a, "group"_a, "machine"_a)
        .def(
            "insert_into_slots",
            [](LocalSearch& self, const Ints& replicas, Index tries) {
                self.insert_into_slots(to_indices(replicas), tries);
            },
            "replicas"_a, "tries"_a, ReleaseGil())
        .def(
            "insert",
            [](LocalSearch& self, const Ints& replicas, Index tries) { self.insert(to_indices(replicas), tries); },
            "replicas"_a, "tries"_a, ReleaseGil())
        .def("run", &LocalSearch::run, "work"_a, nb::kw_only(), "until_feasible"_a, ReleaseGil());
}

void bind_readings(nb::class_<LocalSearch>& search) {
    search.def_prop_ro("work", [](const LocalSearch& self) { return self.state().work(); })
        .def_prop_ro("violations", [](const LocalSearch& self) { return self.state().violations(); })
        .def_prop_ro("unassigned", [](const LocalSearch& self) { return self.state().assignment().unassigned(); })
        .def_prop_ro("feasible", [](const LocalSearch& self) { return self.state().feasible(); })
        .def_prop_ro("can_move", &LocalSearch::can_move)
        .def_prop_ro("improvements", &LocalSearch::improvements)
        .def("machines", &current_machines)
        .def("totals", [](const LocalSearch& self) { return to_numpy<double>(self.state().costs().totals()); })
        .def("best_machines", [](const LocalSearch& self) { return to_numpy<std::int64_t>(self.best_machines()); })
        .def("best_totals", [](const LocalSearch& self) { return to_numpy<double>(self.best_totals()); })
        .def("infeasibility", [](const LocalSearch& self) { return infeasibility(self.state()); })
        .def("missing_room", [](const LocalSearch& self) { return to_numpy<double>(missing_room(self.state())); })
        .def(
            "conflicted_replicas",
            [](const LocalSearch& self, std::uint64_t seed) {
                return to_numpy<std::int64_t>(conflicted_replicas(self.state(), Random(seed)));
            },
            "seed"_a);
}

}  // namespace

void bind_local_search(nb::module_& module) {
    module.attr("UNASSIGNED") = kUnassigned;
    module.attr("LEFT_OUT") = kLeftOut;
    nb::class_<Tuning>(module, "Tuning")
        .def_rw("temperature", &Tuning::temperature)
        .def_rw("focus", &Tuning::focus)
        .def_rw("penalty_growth", &Tuning::penalty_growth)
        .def_rw("penalty_decay", &Tuning::penalty_decay);
    nb::class_<LocalSearch> search(module, "LocalSearch");
    search.def("__init__", &construct, "model"_a, nb::kw_only(), "candidate"_a, "open"_a, "stays_on"_a, "room"_a,
               "workload"_a, "machine"_a, "home"_a, "fixed"_a, "home_devices"_a, "seed"_a);
    search.def_rw("tuning", &LocalSearch::tuning);
    bind_steps(search);
    bind_readings(search);
}

}  // namespace fleetplan::bindings
