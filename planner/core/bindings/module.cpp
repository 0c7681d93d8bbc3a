// The extension module `fleetplan._core`. Its documentation is in fleetplan/_core.pyi.
#include "module.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "gpu/device_packing.h"

NB_MODULE(_core, module) {
    using namespace nanobind::literals;

    module.def("pack_devices", &fleetplan::pack_devices, "loads"_a, "needs"_a);
    fleetplan::bindings::bind_pricing(module);
    fleetplan::bindings::bind_model(module);
    fleetplan::bindings::bind_local_search(module);
}
