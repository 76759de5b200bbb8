// The parts of the extension module. sluice/_core.pyi gives their types.
#pragma once

#include "tools/python/objects.h"

namespace sluice::python {

void BindJobs(const Object& module);
void BindLoaders(const Object& module);
void BindPredictor(const Object& module);

}  // namespace sluice::python
