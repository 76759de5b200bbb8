#pragma once

#include "sluice/doctor.h"
#include "storage/resources.h"

namespace sluice {

// Measures the disk that holds `folder`, which is the folder of `resources.scratch`.
DoctorReport Examine(const Resources& resources, const Path& folder);

}  // namespace sluice
