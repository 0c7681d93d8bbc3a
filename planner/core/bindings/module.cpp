// The extension module `fleetplan._core`. Its documentation is in fleetplan/_core.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "gpu/device_packing.h"
#include "pricing.h"

NB_MODULE(_core, module) {
    using namespace nanobind::literals;

    module.def("pack_devices", &fleetplan::pack_devices, "loads"_a, "needs"_a);
    fleetplan::bindings::bind_pricing(module);
}
