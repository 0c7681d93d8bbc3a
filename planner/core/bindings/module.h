#pragma once

#include <nanobind/nanobind.h>

namespace fleetplan::bindings {

void bind_pricing(nanobind::module_& module);
void bind_model(nanobind::module_& module);
void bind_local_search(nanobind::module_& module);

}  // namespace fleetplan::bindings
