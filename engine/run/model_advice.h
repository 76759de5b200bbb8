// What is amiss with a trained model, and what to try.
#pragma once

#include <string>
#include <vector>

#include "engine/run/run_state.h"

namespace sluice {

// Advice on a finished run, gravest first. `stalled` is whether it ended for want of improvement.
std::vector<std::string> ModelAdvice(const RunConfig& config, const TrainReport& report,
                                     bool stalled);

}  // namespace sluice
