#pragma once

#include "sluice/predict.h"
#include "storage/resources.h"

namespace sluice {

PredictReport Predict(const Resources& resources, const Path& run, const PredictOptions& options);

}  // namespace sluice
