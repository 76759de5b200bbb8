#pragma once

#include "sluice/train.h"
#include "storage/resources.h"

namespace sluice {

TrainReport Train(const Resources& resources, const Path& dataset, const TrainOptions& options);

}  // namespace sluice
