// The setting most worth changing for speed, for a job that took `total` seconds.
#pragma once

#include <string>

#include "sluice/train.h"

namespace sluice {

std::string AdviceFor(const TrainOptions& options, const TrainReport& report, double total);
std::string AdviceFor(const EmbedReport& report, double total);

}  // namespace sluice
