#pragma once

#include <nanobind/nanobind.h>

namespace sluice::python {

// Adds the two loaders, their options, and types_of.
void BindLoaders(nanobind::module_& module);

}  // namespace sluice::python
